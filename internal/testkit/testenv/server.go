//go:build integration

package testenv

import (
	"net"
	"testing"
)

// serve starts a server that is killed when the test ends: its data is thrown away.
func serve(tb testing.TB, c Command, addr *net.TCPAddr) *Process {
	tb.Helper()
	p, err := c.Start()
	check(tb, err)
	tb.Cleanup(p.Kill)
	check(tb, p.Await(Listening(addr)))
	return p
}

func freeAddr(tb testing.TB) *net.TCPAddr {
	tb.Helper()
	addrs, err := FreeAddrs(1)
	check(tb, err)
	return addrs[0]
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
