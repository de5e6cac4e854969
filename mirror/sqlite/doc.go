// Package sqlite keeps a copy, or a handler's own tables, in a SQLite file. It needs no cgo and no server.
//
// [Sink] runs a function of your own in the transaction that stores the stream's position.
//
// [NewTarget] is a file for package mirror to write. Each table is named as in the stream, dot
// included, so a query quotes it:
//
//	SELECT * FROM "shop.orders"
//
// SQLite converts values to suit a column's declared type, which would round a long decimal and
// turn the JSON text 1.0 into 1. So a declared type says what the column holds, and ends in a
// word that prevents the conversion where that is needed:
//
//	BOOLEAN                     0 or 1
//	SMALLINT, INT, BIGINT       integers
//	FLOAT_BLOB, DOUBLE_BLOB     real numbers, with -0 and the infinities; NaN is the text NaN
//	DECIMAL_TEXT(10,2)          text such as -12.50
//	TEXT, VARCHAR(20), BLOB     as they are
//	JSON_TEXT                   the text as it came
//	DATE_TEXT, TIME_TEXT(6)     2026-05-01 and 08:30:00.5
//	DATETIME_TEXT(6)            2026-05-01 08:30:00.5
//	INSTANT_TEXT(6)             2026-05-01T08:30:00.5Z
//
// Decimals compare as text, so cast them to sort or compare by value. In a key, a decimal or a
// time is stored without the zeros that end its fraction.
//
// You may add indexes, triggers, views and columns to the copy. They outlast a change of a column's
// type, which rebuilds the table. An index is dropped with any column that it lists.
package sqlite
