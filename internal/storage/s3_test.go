package storage

import (
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// recorder keeps requests, and sends none.
type recorder []*http.Request

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	*r = append(*r, request)
	return nil, errors.New("not sent")
}

func TestS3Writes(t *testing.T) {
	for _, c := range []struct {
		options    S3Options
		fips, want string
	}{
		{S3Options{}, "", "lake.s3.us-east-2.amazonaws.com/a"},
		{S3Options{Encryption: "AES256"}, "true", "lake.s3-fips.us-east-2.amazonaws.com/a"},
		{S3Options{Endpoint: "https://s3.example.com", Encryption: "aws:kms", KMSKeyID: "key"}, "true", "s3.example.com/lake/a"},
		{S3Options{Endpoint: "https://s3.example.com", BucketInHost: true}, "", "lake.s3.example.com/a"},
	} {
		t.Setenv("AWS_USE_FIPS_ENDPOINT", c.fips)
		o := c.options
		o.Bucket, o.Region, o.AccessKeyID, o.SecretAccessKey = "lake", "us-east-2", "id", "secret"
		var requests recorder
		bucket, err := connectS3(t.Context(), o, &http.Client{Transport: &requests})
		must(t, err)
		wantFailure(t, bucket.put(t.Context(), "a", nil, true), "not sent")
		wantFailure(t, errorOf(bucket.beginParts(t.Context(), "a")), "not sent")
		for _, r := range requests {
			const header = "X-Amz-Server-Side-Encryption"
			if r.URL.Host+r.URL.Path != c.want || r.Header.Get(header) != o.Encryption || r.Header.Get(header+"-Aws-Kms-Key-Id") != o.KMSKeyID {
				t.Errorf("%+v: %s with %v", c, r.URL, r.Header)
			}
		}
	}
}

func TestS3TrustsTheBundle(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "ca.pem")
	t.Setenv("AWS_CA_BUNDLE", path)
	o := Options{Kind: S3, S3: S3Options{Bucket: "lake", Endpoint: server.URL, AccessKeyID: "id", SecretAccessKey: "secret"}}
	wantFailure(t, errorOf(Open(t.Context(), o)), "AWS_CA_BUNDLE")
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	putNames(t, openCloud(t, o), "a")
}
