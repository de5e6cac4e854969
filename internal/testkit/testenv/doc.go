// Package testenv starts real servers for integration tests, as child processes
// that listen on loopback. It is empty without the integration build tag.
//
// scripts/install-servers.sh installs the servers. A missing one fails the test
// rather than skipping it, so that a green run has tested what it claims.
package testenv
