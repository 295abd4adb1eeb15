package admin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/lakefeed/lakefeed/internal/private"
)

// validToken admits what goes unescaped into both a header and a link.
var validToken = regexp.MustCompile(`^[\w.~+/=-]{20,256}$`)

func tokenPath(statePath string) string { return statePath + ".token" }

// PrivateFiles names the files that Serve keeps from other users.
func PrivateFiles(statePath string) []string {
	return []string{tokenPath(statePath), contactPath(statePath)}
}

// loadToken reads the token, or makes one. The file holds nothing else, since
// Prometheus reads it too. One that exists is never rewritten, so that the
// permissions given to it for that purpose last.
func loadToken(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		token := rand.Text()
		return token, private.WriteFile(path, []byte(token+"\n"))
	} else if err != nil {
		return "", fmt.Errorf("cannot read the admin token: %w. Let this user read the file, or delete it to get a new token", err)
	}
	token := strings.TrimSpace(string(data))
	if !validToken.MatchString(token) {
		return "", fmt.Errorf("%s must hold one token of 20 to 256 letters, digits and -._~+/=. Delete it to get a new one", path)
	}
	return token, nil
}
