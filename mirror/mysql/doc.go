// Package mysql connects a consumer to MySQL.
//
// [Sink] runs a function of your own in the transaction that stores the stream's position.
//
// [NewSource] returns a [Source] for consumer.Config.Source, which reads the MySQL or TiDB
// database that the stream comes from. Its user needs these privileges, of which
// the second is not needed on TiDB:
//
//	GRANT SELECT ON shop.* TO milepost;
//	GRANT REPLICATION CLIENT ON *.* TO milepost; -- to tell a primary from a replica
//
// On a busy server without GTIDs, grant PROCESS too.
package mysql
