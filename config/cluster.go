package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Cluster holds the settings of an external NATS cluster, and of the group that shares it.
type Cluster struct {
	// URL lists servers, separated by commas. It may hold a password.
	URL                       Secret
	Username                  string
	Password                  Secret
	CredentialsFile           string
	CAFile, CertFile, KeyFile string
	Domain, Group             string
	Lease                     time.Duration
	// Replicas is 0 to leave it to the size of the cluster.
	Replicas int
}

var groupName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// checkCluster leaves Cluster nil unless the section has a url.
func (q *Queue) checkCluster(s value) {
	c := q.Cluster
	if !c.URL.isSet() {
		for _, v := range s.withPrefix("", c.keys()[1:]) {
			v.warn("has no effect without queue.url", "Remove it.")
		}
		q.Cluster = nil
		return
	}
	for _, v := range []value{s.get("path"), s.get("listen")} {
		v.warnIf(v.isSet(), "has no effect with queue.url", "Remove it.")
	}
	q.Listen = ""
	s.getSecret("url").failIf(!s.r.skipSecrets && slices.ContainsFunc(strings.Split(c.URL.Reveal(), ","), notNATS),
		"is not a list of NATS URLs", "Write one such as nats://a:4222,nats://b:4222, or with tls://.")
	s.get("group").rejectIf(!groupName.MatchString(c.Group), "is not a group's name", "Use up to 64 letters, digits, _ and -.")
	s.get("domain").rejectIf(strings.ContainsAny(c.Domain, ".*> \t\r\n"), "is not a JetStream domain", "Use the name under jetstream in the servers' config.")
	s.get("lease").rejectIf(c.Lease > time.Hour, "is too long", "Use 1h or less.")
	s.get("cert_file").failIf(c.CertFile != "" && c.KeyFile == "", "has no key", "Add key_file.")
	s.get("key_file").failIf(c.CertFile == "" && c.KeyFile != "", "has no certificate", "Add cert_file.")
	s.getSecret("password").failIf(c.Password.isSet() && c.Username == "", "has no user", "Add username.")
}

func notNATS(address string) bool {
	u, err := url.Parse(strings.TrimSpace(address))
	return err != nil || u.Hostname() == "" || u.Scheme != "nats" && u.Scheme != "tls"
}
