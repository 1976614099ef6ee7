-- Every customer, with the number and the total of their paid orders; largest total first, then by name.
SELECT c.name, COUNT(o.id) AS orders, COALESCE(SUM(o.cents), 0) AS total
FROM customers c
LEFT JOIN orders o ON o.customer = c.id AND o.status = 'paid'
GROUP BY c.id
ORDER BY total DESC, c.name;
