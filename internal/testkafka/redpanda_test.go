//go:build integration

package testkafka

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
)

// A shell stands in for the program, so that this runs without Docker.
func TestIntegrationRedpandaProgramIsUnderstood(t *testing.T) {
	launch := func(script string) (*redpandaServer, error) { return launchRedpanda(exec.Command("sh", "-c", script)) }

	r, err := launch("echo 127.0.0.1:9092; cat")
	if err != nil {
		t.Fatal(err)
	}
	if r.close(); r.addr != "127.0.0.1:9092" || !r.program.ProcessState.Success() {
		t.Errorf("the address is %q, and the program ended with %v", r.addr, r.program.ProcessState)
	}

	if _, err := launch("echo no-docker: no socket"); !errors.Is(err, errNoDocker) {
		t.Errorf("without Docker: got %v", err)
	}

	// Any other failure must fail the suite, and not skip it.
	if _, err := launch("exit 3"); err == nil || errors.Is(err, errNoDocker) || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("after a failure: got %v", err)
	}
}
