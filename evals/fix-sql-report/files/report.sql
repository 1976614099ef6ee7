-- Every customer, with the number and the total of their paid orders; largest total first, then by name.
SELECT c.name, COUNT(*) AS orders, SUM(o.cents) AS total
FROM customers c
LEFT JOIN orders o ON o.customer = c.id
LEFT JOIN parcels p ON p.order_id = o.id
WHERE o.status = 'paid'
GROUP BY c.name
ORDER BY total DESC, c.name;
