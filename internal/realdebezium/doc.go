// Package realdebezium tests the Debezium format against a real Debezium and PostgreSQL.
//
// The tests are not in codec/debezium because they use a SQL driver, and whatever a
// package's tests import ends up in the go.sum of every program that imports the package.
package realdebezium
