-- Definitions that the server bends to fit: a VARCHAR that outgrows its type, and a label that its character set lacks.
-- servers: 5.7 8.0 8.4 9 mariadb
DROP DATABASE IF EXISTS c_28_narrowing;
CREATE DATABASE c_28_narrowing;
USE c_28_narrowing;
SET sql_mode = '';
CREATE TABLE outgrown (id INT PRIMARY KEY, v VARCHAR(17000)) CHARSET gbk;
INSERT outgrown VALUES (1, '一');
ALTER TABLE outgrown CONVERT TO CHARACTER SET utf8mb4;
INSERT outgrown VALUES (2, '二');
CREATE TABLE lacking (id INT PRIMARY KEY, e ENUM('é已', 'x') CHARSET macroman, s SET('Да', 'ß已') CHARSET gbk);
INSERT lacking VALUES (1, 1, 3);
