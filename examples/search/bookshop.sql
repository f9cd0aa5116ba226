CREATE DATABASE shop CHARACTER SET utf8mb4;
CREATE TABLE shop.author (id INT PRIMARY KEY, name VARCHAR(80) NOT NULL);
CREATE TABLE shop.book (id INT PRIMARY KEY, title VARCHAR(200) NOT NULL, author_id INT, price DECIMAL(6,2) NOT NULL);
INSERT INTO shop.author VALUES (1, '刘慈欣'), (2, 'George Eliot');
INSERT INTO shop.book VALUES (1, '三体', 1, 23.00), (2, 'Middlemarch', 2, 9.50), (3, 'Silas Marner', 2, 6.00);
