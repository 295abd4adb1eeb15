package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
)

// refusal is an error reply from Azure or S3. It leaves out the reply's text,
// which can quote a signature or a token.
type refusal struct {
	status int
	code   string
}

var remedies = map[string]string{
	"ContainerNotFound":               "create the container, or correct azure_container_name",
	"NoSuchBucket":                    "create the bucket, or correct s3_bucket",
	"PermanentRedirect":               "set s3_region to the bucket's region",
	"AuthorizationHeaderMalformed":    "set s3_region to the bucket's region",
	"RequestTimeTooSkewed":            "correct this machine's clock",
	"AuthorizationPermissionMismatch": "grant the role Storage Blob Data Contributor, or use a SAS token with the permissions rcwdl",
	"InvalidHeaderValue":              "the endpoint must accept the Blob API's version 2023-11-03; check azure_endpoint, and upgrade an emulator",
	"FriendlyNameSupportDisabled":     "write onelake_workspace and onelake_lakehouse as IDs",
	"WorkspaceNotFound":               "correct onelake_workspace, and make the agent's identity a Contributor of it",
	"ArtifactNotFound":                "create the lakehouse, or correct onelake_lakehouse",
	"InvalidRange":                    "the object does not have the recorded size",
	"NotImplemented":                  "use a store that supports conditional writes (If-None-Match: *)",
}

func (r *refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, r.code))
	if remedy, ok := remedies[r.code]; ok {
		return text + ": " + remedy
	}
	if r.denied() {
		return text + ": check that the storage credentials are right, have not expired, and may read, write, list and delete here"
	}
	return text
}

// Is goes by the code, since the status alone would take a missing bucket for
// a missing object, and a lease for a taken name.
func (r *refusal) Is(target error) bool {
	switch r.code {
	case "BlobNotFound", "PathNotFound", "NoSuchKey":
		return target == fs.ErrNotExist
	case "BlobAlreadyExists", "PathAlreadyExists", "ConditionNotMet", "PreconditionFailed":
		return target == fs.ErrExist
	}
	return false
}

func (r *refusal) denied() bool {
	switch r.code {
	case "ExpiredToken", "InvalidToken", "TokenRefreshRequired": // S3 sends these as 400
		return true
	}
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
}

func (r *refusal) transient() bool {
	switch r.code {
	case "ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "BadDigest", "Md5Mismatch", "IncompleteBody":
		return true
	}
	// S3 can fail a multipart upload in the body of a 200.
	return r.status == http.StatusOK || r.status == http.StatusRequestTimeout || r.status == http.StatusTooManyRequests ||
		r.status >= http.StatusInternalServerError && r.status != http.StatusNotImplemented
}

func isMissing(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.Is(fs.ErrNotExist)
}
