//go:build integration

package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Postgres starts a private cluster with logical replication, and returns a URL for
// its superuser, "postgres", who needs no password. It stops when the test ends.
func Postgres(tb testing.TB) (dsn string) {
	tb.Helper()
	bin, err := postgresBin()
	check(tb, err)
	dir, err := os.MkdirTemp("", "milepost-postgres-") //nolint:usetesting // another user cannot enter tb.TempDir
	check(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })

	var owner *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		owner, err = credential("postgres")
		check(tb, err)
		check(tb, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
	command := func(name string, args ...string) Command {
		// SIGQUIT, unlike SIGKILL, lets the server end its children and free its shared memory.
		return Command{Path: filepath.Join(bin, name), Args: args, Dir: dir, user: owner, abort: syscall.SIGQUIT}
	}

	check(tb, command("initdb", "-D", "data", "-U", "postgres",
		"--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync").Run())
	addr := freeAddr(tb)
	p := serve(tb, command("postgres", "-D", "data", "-h", addr.IP.String(), "-p", strconv.Itoa(addr.Port),
		"-c", "unix_socket_directories=", "-c", "wal_level=logical", "-c", "fsync=off", "-c", "timezone=UTC"), addr)

	// The server writes its state in its pid file. Asking it through a SQL driver would
	// put the driver in users' go.sum, since the consumer's tests import this package.
	check(tb, p.Await(func(context.Context) error {
		state, err := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
		if err == nil && !strings.Contains(string(state), "\nready") {
			return errors.New("still starting")
		}
		return err
	}))
	return fmt.Sprintf("postgres://postgres@%s/postgres?sslmode=disable", addr)
}

// postgresBin finds the server's programs, which Debian keeps off PATH.
func postgresBin() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(paths) > 0 {
		return filepath.Dir(paths[len(paths)-1]), nil
	}
	return "", errors.New("PostgreSQL is not installed; run scripts/install-servers.sh postgres")
}

func credential(name string) (*syscall.Credential, error) {
	u, err := user.Lookup(name)
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}
