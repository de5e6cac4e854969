// Package dtspb is generated code for DTS's Protobuf messages. The decoder in
// codec/dts does not use it: it is that decoder's reference in tests, and its
// baseline in benchmarks.
package dtspb

//go:generate protoc --go_out=. --go_opt=paths=source_relative subscribe.proto
