import sqlite3
from pathlib import Path

db = sqlite3.connect(":memory:")
db.executescript(Path("schema.sql").read_text())
db.executescript("""
    INSERT INTO customers VALUES (1, 'North'), (2, 'East'), (3, 'South'), (4, 'North');
    INSERT INTO orders VALUES
        (1, 1, 'paid', 500), (2, 1, 'paid', 500), (3, 3, 'open', 900), (4, 4, 'paid', 70);
    INSERT INTO parcels VALUES (1, 1), (2, 1);
""")
rows = db.execute(Path("report.sql").read_text()).fetchall()
assert rows == [("North", 2, 1000), ("North", 1, 70), ("East", 0, 0), ("South", 0, 0)], rows
