package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

// Cluster is an existing NATS cluster, whose stream several agents share.
type Cluster struct {
	// URL lists servers, separated by commas. It may hold a password.
	URL                string
	Username, Password string
	// CredentialsFile holds a user's JWT and seed.
	CredentialsFile           string
	CAFile, CertFile, KeyFile string
	// Domain is the JetStream domain, or empty for that of the server at URL.
	Domain string
	// Group is one subject token that keeps these agents apart from others.
	Group string
	// Replicas is the copies of a new stream. 0 means three, or one on a lone server.
	Replicas int
}

// Connect returns a connection that comes back after any outage. It holds nothing
// back meanwhile, so that no write arrives long after it was given up.
func (c Cluster) Connect(name string, log zerolog.Logger) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name(name), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectBufSize(-1),
		nats.ReconnectWait(250 * time.Millisecond), nats.PingInterval(2 * time.Second), nats.FlusherTimeout(clusterPatience),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn().Err(err).Msg("queue connection") }),
	}
	if c.Username != "" {
		options = append(options, nats.UserInfo(c.Username, c.Password))
	}
	if c.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(c.CredentialsFile))
	}
	if c.CAFile != "" {
		options = append(options, nats.RootCAs(c.CAFile))
	}
	if c.CertFile != "" {
		options = append(options, nats.ClientCert(c.CertFile, c.KeyFile))
	}
	conn, err := nats.Connect(c.URL, options...)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fmt.Errorf("connect to NATS: %w; check queue.username and queue.password, or queue.credentials_file", err)
	} else if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w; check queue.url, and for TLS queue.ca_file, cert_file and key_file", err)
	}
	return conn, nil
}

// Probe reports why the cluster could not hold the queue now. It makes nothing.
func (c Cluster) Probe(ctx context.Context) error {
	conn, js, err := c.open(zerolog.Nop())
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	if _, err := js.AccountInfo(ctx); err != nil {
		return fmt.Errorf("ask JetStream at queue.url: %w; enable it for the account, and check queue.domain and that most servers are up", err)
	}
	return nil
}

func (c Cluster) open(log zerolog.Logger) (*nats.Conn, jetstream.JetStream, error) {
	conn, err := c.Connect("lakefeed queue", log)
	if err != nil {
		return nil, nil, err
	}
	js, err := jetstream.New(conn)
	if c.Domain != "" {
		js, err = jetstream.NewWithDomain(conn, c.Domain)
	}
	if conn.MaxPayload() < minPayload {
		err = fmt.Errorf("the NATS servers at queue.url have a max_payload of %d bytes; raise it to their default of 1MB", conn.MaxPayload())
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn, js, nil
}

// Copies returns how many replicas to ask of the servers behind a connection.
func (c Cluster) Copies(conn *nats.Conn) int {
	switch {
	case c.Replicas > 0:
		return c.Replicas
	case conn.ConnectedClusterName() == "":
		return 1
	}
	return 3
}

// Env returns the variables that point the nats CLI at the cluster.
func (c Cluster) Env() []Variable {
	return slices.DeleteFunc([]Variable{
		{"NATS_URL", c.URL}, {"NATS_USER", c.Username}, {"NATS_PASSWORD", c.Password},
		{"NATS_CREDS", c.CredentialsFile}, {"NATS_CA", c.CAFile}, {"NATS_CERT", c.CertFile}, {"NATS_KEY", c.KeyFile},
	}, func(v Variable) bool { return v.Value == "" })
}
