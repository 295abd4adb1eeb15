// Package rest calls a catalog's JSON API, with a bearer token or as an OAuth client.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"
)

// Timeout bounds one request.
const Timeout = 30 * time.Second

const maxReplyBytes = 64 << 20

// Login says how to sign in.
type Login struct {
	// Token is a bearer token. ClientID and ClientSecret get one from TokenURI.
	Token                  string
	ClientID, ClientSecret string
	TokenURI, Scope        string
	// Basic sends the client's secret in a header, and not in the form.
	Basic bool
	// Remedy is what to do about a request that is denied.
	Remedy string
}

// httpClient follows no redirect, which could take a secret to another host.
var httpClient = &http.Client{
	Transport:     namedTransport{},
	Timeout:       Timeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type namedTransport struct{}

func (namedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("User-Agent", "lakefeed")
	return http.DefaultTransport.RoundTrip(r)
}

// Client is safe for concurrent use. All tables can share one, and with it one token.
type Client struct {
	login Login
	// signingIn guards token. oauth2.ReuseTokenSource could not drop a token that
	// the catalog refuses, nor stop waiting when a caller's context ends.
	signingIn *semaphore.Weighted
	token     *oauth2.Token
}

// NewClient sends no request yet.
func NewClient(login Login) *Client {
	return &Client{login: login, signingIn: semaphore.NewWeighted(1)}
}

// Refusal is a reply other than success.
type Refusal struct {
	Status int
	// Code is the server's name for the error, if it gives one.
	Code            string
	Message, Remedy string
}

func (r Refusal) Error() string {
	text := strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", r.Status, r.Message), ": ")
	return strings.TrimSuffix(text+"; "+r.Remedy, "; ")
}

// Refused reports whether err is a Refusal with that status.
func Refused(err error, status int) bool {
	r, found := errors.AsType[Refusal](err)
	return found && r.Status == status
}

// Post sends a request as JSON.
func Post[Request any](ctx context.Context, c *Client, address string, request Request) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return c.Call(ctx, http.MethodPost, address, body)
}

// Call signs in when it has to, and again when the catalog refuses its token.
func (c *Client) Call(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	if c.login.ClientID == "" {
		return c.send(ctx, method, address, c.login.Token, body)
	}
	for rejected := ""; ; {
		token, err := c.bearer(ctx, rejected)
		if r, refused := errors.AsType[Refusal](err); refused { // its status says nothing of address
			return nil, fmt.Errorf("sign in: %s", r.Error())
		} else if err != nil {
			return nil, fmt.Errorf("sign in: %w", err)
		}
		data, err := c.send(ctx, method, address, token, body)
		const tokenExpired = 419
		if rejected != "" || !Refused(err, http.StatusUnauthorized) && !Refused(err, tokenExpired) {
			return data, err
		}
		rejected = token
	}
}

func (c *Client) bearer(ctx context.Context, rejected string) (string, error) {
	if err := c.signingIn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer c.signingIn.Release(1)
	if c.token.Valid() && c.token.AccessToken != rejected {
		return c.token.AccessToken, nil
	}
	login := clientcredentials.Config{
		ClientID: c.login.ClientID, ClientSecret: c.login.ClientSecret, AuthStyle: oauth2.AuthStyleInParams,
		TokenURL: c.login.TokenURI, Scopes: []string{c.login.Scope},
	}
	if c.login.Basic {
		login.AuthStyle = oauth2.AuthStyleInHeader
	}
	var err error
	c.token, err = login.Token(context.WithValue(ctx, oauth2.HTTPClient, httpClient))
	if r, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text has the whole reply
		return "", c.refusal(r.Response.StatusCode, r.Body, rejected)
	} else if err != nil {
		return "", fmt.Errorf("%w; check token_uri", err)
	}
	return c.token.AccessToken, nil
}

func (c *Client) send(ctx context.Context, method, address, token string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		return nil, c.refusal(response.StatusCode, data, token)
	}
	return data, err
}

// refusal takes the message of a catalog's or an OAuth server's error, without our secrets.
func (c *Client) refusal(status int, body []byte, token string) Refusal {
	var iceberg struct{ Error struct{ Message string } }
	var other struct {
		Error, Message string
		Code           string `json:"error_code"`
	}
	_, _ = json.Unmarshal(body, &iceberg), json.Unmarshal(body, &other) // each takes what fits it
	message := cmp.Or(iceberg.Error.Message, other.Error, other.Message)
	for _, secret := range []string{token, c.login.ClientSecret} {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "***")
		}
	}
	r := Refusal{Status: status, Code: other.Code, Message: fmt.Sprintf("%.500s", strings.Join(strings.Fields(message), " "))}
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		r.Remedy = c.login.Remedy
	}
	return r
}

// Escape makes a name one element of a path. It also covers "+", which some
// catalogs would read as a space, and the names "." and "..".
func Escape(name string) string {
	return strings.NewReplacer("+", "%20", ".", "%2E").Replace(url.QueryEscape(name))
}
