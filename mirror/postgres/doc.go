// Package postgres connects a consumer to PostgreSQL 13 or later:
//
//   - [NewSource] reads the tables that a Debezium stream comes from, for consumer.Config.Source.
//   - [NewTarget] gives a mirror a place for its copy.
//   - [Sink] runs a function of your own in the transaction that stores the stream's position.
package postgres
