package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lakefeed/lakefeed/internal/private"
)

// ErrNotListening means that no running queue has a port.
var ErrNotListening = errors.New("the queue is not listening")

const accessFile = "access.json"

// AccessPath names the private file that holds the credentials of the queue in dir.
func AccessPath(dir string) string { return filepath.Join(dir, accessFile) }

// access is how to reach the running server. Address is empty if it has no port.
type access struct {
	Format   string `json:"format"`
	Address  string `json:"address"`
	User     string `json:"user"`
	Password string `json:"password"`
}

// Variable is one environment variable for the nats CLI.
type Variable struct{ Name, Value string }

// Env returns the variables that point the nats CLI at the queue running in dir.
func Env(dir string) ([]Variable, error) {
	path := AccessPath(dir)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotListening
	} else if err != nil {
		return nil, fmt.Errorf("read the queue's credentials, which only the agent's user may: %w", err)
	}
	var a access
	if json.Unmarshal(data, &a) != nil || a.Format != format {
		return nil, fmt.Errorf("%s is damaged or from another version; restart the agent", path)
	}
	if _, _, err := loopback(a.Address); err != nil || a.Address == "" {
		return nil, ErrNotListening
	}
	conn, err := net.DialTimeout("tcp", a.Address, 5*time.Second)
	if err != nil {
		return nil, ErrNotListening // a killed agent leaves its file behind
	}
	_ = conn.Close()
	return []Variable{{"NATS_URL", "nats://" + a.Address}, {"NATS_USER", a.User}, {"NATS_PASSWORD", a.Password}}, nil
}

func writeAccess(dir string, a access) error {
	a.Format = format
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return private.WriteFile(AccessPath(dir), data)
}

func removeAccess(dir string) error {
	if err := os.Remove(AccessPath(dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// loopback splits an address for the server. It refuses one that other machines
// could reach, since messages hold rows and travel without TLS.
func loopback(address string) (host string, port int, err error) {
	if address == "" {
		return "127.0.0.1", server.RANDOM_PORT, nil
	}
	host, digits, _ := net.SplitHostPort(address)
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	ip, _ := netip.ParseAddr(host)
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || !ip.IsLoopback() {
		return "", 0, fmt.Errorf("%q is not a loopback host:port; %w", address, errListen)
	}
	if number == 0 {
		return host, server.RANDOM_PORT, nil
	}
	return host, int(number), nil
}
