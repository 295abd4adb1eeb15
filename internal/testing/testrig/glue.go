package testrig

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

var moto = &server{tool: "moto_server", readyPath: "/moto-api/data.json", arguments: func(_, port string) (args, env []string) {
	return []string{"-H", "127.0.0.1", "-p", port}, nil
}}

// Glue is moto's stand-in for the Glue Data Catalog. All tests of a process share one.
type Glue struct {
	Endpoint, Region             string
	AccessKeyID, SecretAccessKey string
}

// StartGlue starts the server, unless it runs. It ends with this process.
func StartGlue(t testing.TB) *Glue {
	t.Helper()
	Check(t, moto.ensure())
	return &Glue{Endpoint: moto.url, Region: s3Region, AccessKeyID: s3KeyID, SecretAccessKey: s3Secret}
}

// Call sends an operation's JSON without the SDK, and returns the reply, be it an error.
func (g *Glue) Call(t testing.TB, operation, input string) string {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.Endpoint, strings.NewReader(input))
	Check(t, err)
	r.Header.Set("X-Amz-Target", "AWSGlue."+operation)
	r.Header.Set("Content-Type", "application/x-amz-json-1.1")
	r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+g.AccessKeyID+"/20300101/"+g.Region+"/glue/aws4_request") // moto routes by it
	reply, err := http.DefaultClient.Do(r)
	Check(t, err)
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	Check(t, err)
	return string(body)
}
