package storage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azurecloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// azure uses the Blob API for Data Lake Storage too: there one request writes
// a whole object, where the DFS API would first show an empty one.
type azure struct{ container *container.Client }

// errFolder is the reply for a directory of a hierarchical namespace, which
// the Blob API shows as an empty blob.
var errFolder = &refusal{http.StatusNotFound, "BlobNotFound"}

func (o AzureOptions) endpoint() string {
	endpoint := cmp.Or(o.Endpoint, "https://"+o.Account+".blob.core.windows.net")
	return strings.Replace(strings.TrimRight(endpoint, "/"), ".dfs.", ".blob.", 1)
}

// Hosts returns the account's for readers. They follow the endpoint into another Azure cloud, but not to an emulator.
func (o AzureOptions) Hosts() (blob, dfs string) {
	blob = o.Account + ".blob.core.windows.net"
	if u, err := url.Parse(o.endpoint()); err == nil && strings.Contains(u.Host, ".blob.") {
		blob = u.Hostname()
	}
	return blob, strings.Replace(blob, ".blob.", ".dfs.", 1)
}

func (o AzureOptions) rootURI() string {
	blob, dfs := o.Hosts()
	if o.URIScheme == "azure" {
		return "azure://" + blob + "/" + o.Container
	}
	return "abfss://" + o.Container + "@" + dfs
}

// cloud says where to sign in for this endpoint. The zero value leaves that to
// AZURE_AUTHORITY_HOST, and without it to the public cloud.
func (o AzureOptions) cloud() azurecloud.Configuration {
	switch uri := o.endpoint(); {
	case os.Getenv("AZURE_AUTHORITY_HOST") != "":
	case strings.Contains(uri, ".core.usgovcloudapi.net"):
		return azurecloud.AzureGovernment
	case strings.Contains(uri, ".core.chinacloudapi.cn"):
		return azurecloud.AzureChina
	}
	return azurecloud.Configuration{}
}

// apiVersion replaces the version that the SDK asks for. That is its newest,
// which reaches some regions and clouds months after the SDK's release.
type apiVersion string

func (v apiVersion) Do(r *policy.Request) (*http.Response, error) {
	// The SDK's key is in lower case, so Header.Set would add a second header.
	r.Raw().Header["x-ms-version"] = []string{string(v)}
	return r.Next()
}

func connectAzure(ctx context.Context, o AzureOptions, client *http.Client) (service, error) {
	address := o.endpoint() + "/" + o.Container
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: client, Retry: policy.RetryOptions{MaxRetries: -1}, PerCallPolicies: []policy.Policy{apiVersion("2023-11-03")},
	}}
	switch {
	case o.SASToken != "":
		token, err := url.ParseQuery(strings.TrimPrefix(strings.TrimSpace(o.SASToken), "?"))
		if err != nil || !token.Has("sig") {
			return nil, errors.New("azure_sas_token is not a SAS token: it is the part of a SAS URL after the ?, and includes sig=")
		}
		c, err := container.NewClientWithNoCredential(address+"?"+token.Encode(), options)
		return azure{c}, err
	case o.AccountKey != "":
		key, err := container.NewSharedKeyCredential(o.Account, o.AccountKey)
		if err != nil {
			return nil, errors.New("azure_account_key is not base64: copy it from the storage account's access keys")
		}
		c, err := container.NewClientWithSharedKeyCredential(address, key, options)
		return azure{c}, err
	}
	chain, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: azcore.ClientOptions{Cloud: o.cloud()}})
	if err == nil {
		_, err = chain.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
	}
	if err != nil {
		return nil, fmt.Errorf("no Azure credentials: set azure_sas_token, azure_account_key or credentials_command. The default chain said: %s", err.Error())
	}
	c, err := container.NewClient(address, chain, options)
	return azure{c}, err
}

func azureError(err error) error {
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return &refusal{reply.StatusCode, reply.ErrorCode}
	}
	return err
}

func isFolder(metadata map[string]*string) bool {
	for key, text := range metadata {
		if strings.EqualFold(key, "hdi_isfolder") {
			return strings.EqualFold(orZero(text), "true")
		}
	}
	return false
}

func azureChecksum(data []byte) blob.TransferValidationType {
	sum := md5.Sum(data)
	return blob.TransferValidationTypeMD5(sum[:])
}

func (a azure) put(ctx context.Context, name string, data []byte, ifAbsent bool) error {
	options := &blockblob.UploadOptions{TransactionalValidation: azureChecksum(data)}
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := a.container.NewBlockBlobClient(name).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), options)
	return azureError(err)
}

func (a azure) get(ctx context.Context, name string, offset, count int64) (io.ReadCloser, int64, error) {
	reply, err := a.container.NewBlobClient(name).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: count}})
	if err != nil {
		return nil, 0, azureError(err)
	}
	if isFolder(reply.Metadata) {
		_ = reply.Body.Close()
		return nil, 0, errFolder
	}
	return reply.Body, lengthOf(reply.ContentLength), nil
}

func (a azure) stat(ctx context.Context, name string) (Object, error) {
	reply, err := a.container.NewBlobClient(name).GetProperties(ctx, nil)
	if err != nil {
		return Object{}, azureError(err)
	}
	if isFolder(reply.Metadata) {
		return Object{}, errFolder
	}
	return Object{name, orZero(reply.ContentLength), orZero(reply.LastModified)}, nil
}

func (a azure) page(ctx context.Context, prefix, marker string) ([]Object, string, error) {
	reply, err := a.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{
		Prefix: orNil(prefix), Marker: orNil(marker), Include: container.ListBlobsInclude{Metadata: true},
	}).NextPage(ctx)
	if err != nil {
		return nil, "", azureError(err)
	}
	if reply.Segment == nil {
		return nil, "", errors.New("the reply is not a blob listing; check azure_endpoint")
	}
	var objects []Object
	for _, item := range reply.Segment.BlobItems {
		if p := orZero(item.Properties); !isFolder(item.Metadata) && orZero(p.ResourceType) != "directory" {
			objects = append(objects, Object{orZero(item.Name), orZero(p.ContentLength), orZero(p.LastModified)})
		}
	}
	return objects, orZero(reply.NextMarker), nil
}

func (a azure) delete(ctx context.Context, name string) error {
	_, err := a.container.NewBlobClient(name).Delete(ctx, nil)
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok && reply.StatusCode == http.StatusOK {
		return nil // OneLake's reply, where the SDK expects 202
	}
	return azureError(err)
}

func (azure) beginParts(context.Context, string) (string, error) { return rand.Text()[:16], nil }

func (a azure) putPart(ctx context.Context, name, id string, number int, data []byte) (string, error) {
	// All of a blob's block ids must have one length.
	block := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%08d", id, number))
	_, err := a.container.NewBlockBlobClient(name).StageBlock(ctx, block, streaming.NopCloser(bytes.NewReader(data)),
		&blockblob.StageBlockOptions{TransactionalValidation: azureChecksum(data)})
	return block, azureError(err)
}

func (a azure) finishParts(ctx context.Context, name, _ string, blocks []string) error {
	_, err := a.container.NewBlockBlobClient(name).CommitBlockList(ctx, blocks, nil)
	return azureError(err)
}

// abortParts has nothing to send: Azure drops uncommitted blocks after a week.
func (azure) abortParts(context.Context, string, string) error { return nil }
