// Package postgres connects a consumer to PostgreSQL 13 or later. Its [Source] reads the
// tables that a Debezium stream comes from, and [NewTarget] gives a mirror a place for its copy.
package postgres
