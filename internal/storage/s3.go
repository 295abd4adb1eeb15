package storage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

type s3Bucket struct {
	client     *s3.Client
	bucket     *string
	encryption types.ServerSideEncryption
	kmsKey     *string
}

// newS3Client also trusts the authorities in AWS_CA_BUNDLE, as other programs for AWS do.
func newS3Client() (*http.Client, error) {
	client, path := newHTTPClient(), os.Getenv("AWS_CA_BUNDLE")
	if path == "" {
		return client, nil
	}
	bundle, readErr := os.ReadFile(path)
	roots, err := x509.SystemCertPool()
	if err = cmp.Or(readErr, err); err != nil {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %s; correct the variable, or unset it", err.Error())
	} else if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %s has no PEM certificate; correct the variable, or unset it", path)
	}
	client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	return client, nil
}

func connectS3(ctx context.Context, o S3Options, client *http.Client) (service, error) {
	region := cmp.Or(o.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	var provider aws.CredentialsProvider = credentials.NewStaticCredentialsProvider(o.AccessKeyID, o.SecretAccessKey, o.sessionToken)
	if o.AccessKeyID == "" || o.SecretAccessKey == "" {
		chain, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
		if err == nil {
			_, err = chain.Credentials.Retrieve(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("no AWS credentials: set s3_access_key_id and s3_secret_access_key, or credentials_command. The default chain said: %s", err.Error())
		}
		provider, region = chain.Credentials, chain.Region
	}
	var endpoints s3.EndpointResolverOptions
	if o.Endpoint == "" && strings.EqualFold(os.Getenv("AWS_USE_FIPS_ENDPOINT"), "true") {
		endpoints.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
	return s3Bucket{bucket: &o.Bucket, encryption: types.ServerSideEncryption(o.Encryption), kmsKey: orNil(o.KMSKeyID), client: s3.New(s3.Options{
		Region: cmp.Or(region, "us-east-1"), Credentials: provider,
		BaseEndpoint: orNil(o.Endpoint), UsePathStyle: o.Endpoint != "" && !o.BucketInHost, EndpointOptions: endpoints,
		HTTPClient: client, Retryer: aws.NopRetryer{}, ContinueHeaderThresholdBytes: -1,
		// Many compatible stores lack the newer checksums. All know Content-MD5.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})}, nil
}

func s3Error(err error) error {
	reply, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if api, ok := errors.AsType[smithy.APIError](err); ok && answered {
		return &refusal{reply.HTTPStatusCode(), api.ErrorCode()}
	}
	return err
}

func s3Checksum(data []byte) *string {
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

func (b s3Bucket) put(ctx context.Context, name string, data []byte, ifAbsent bool) error {
	input := &s3.PutObjectInput{
		Bucket: b.bucket, Key: &name, Body: bytes.NewReader(data), ContentMD5: s3Checksum(data), ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
	}
	if ifAbsent {
		input.IfNoneMatch = new("*")
	}
	_, err := b.client.PutObject(ctx, input)
	return s3Error(err)
}

func (b s3Bucket) get(ctx context.Context, name string, offset, count int64) (io.ReadCloser, int64, error) {
	input := &s3.GetObjectInput{Bucket: b.bucket, Key: &name}
	if count > 0 {
		input.Range = new(fmt.Sprintf("bytes=%d-%d", offset, offset+count-1))
	}
	reply, err := b.client.GetObject(ctx, input)
	if err != nil {
		return nil, 0, s3Error(err)
	}
	return reply.Body, lengthOf(reply.ContentLength), nil
}

// stat reads the first byte. The reply to HEAD has no error code, so it cannot
// tell a missing object from a missing bucket, nor show that a token expired.
func (b s3Bucket) stat(ctx context.Context, name string) (Object, error) {
	input := &s3.GetObjectInput{Bucket: b.bucket, Key: &name, Range: new("bytes=0-0")}
	reply, err := b.client.GetObject(ctx, input)
	if r, ok := errors.AsType[*refusal](s3Error(err)); ok && r.status == http.StatusRequestedRangeNotSatisfiable {
		input.Range = nil // the object is empty
		reply, err = b.client.GetObject(ctx, input)
	}
	if err != nil {
		return Object{}, s3Error(err)
	}
	defer func() { _ = reply.Body.Close() }()
	_, _ = io.CopyN(io.Discard, reply.Body, 2) // reaching the end keeps the connection
	o := Object{name, orZero(reply.ContentLength), orZero(reply.LastModified)}
	if _, total, ranged := strings.Cut(orZero(reply.ContentRange), "/"); ranged {
		o.Size, err = strconv.ParseInt(total, 10, 64)
	}
	return o, err
}

func (b s3Bucket) page(ctx context.Context, prefix, marker string) ([]Object, string, error) {
	reply, err := b.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: b.bucket, Prefix: orNil(prefix), ContinuationToken: orNil(marker)})
	if err != nil {
		return nil, "", s3Error(err)
	}
	if reply.IsTruncated == nil {
		return nil, "", errors.New("the reply is not a bucket listing; check s3_endpoint")
	}
	objects := make([]Object, len(reply.Contents))
	for i, item := range reply.Contents {
		objects[i] = Object{orZero(item.Key), orZero(item.Size), orZero(item.LastModified)}
	}
	next := orZero(reply.NextContinuationToken)
	if orZero(reply.IsTruncated) && next == "" {
		return nil, "", errors.New("the store cut a listing short without a way to go on; it must support ListObjectsV2")
	}
	return objects, next, nil
}

func (b s3Bucket) delete(ctx context.Context, name string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.bucket, Key: &name})
	return s3Error(err)
}

func (b s3Bucket) beginParts(ctx context.Context, name string) (string, error) {
	reply, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: b.bucket, Key: &name, ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
	})
	if err != nil {
		return "", s3Error(err)
	}
	return orZero(reply.UploadId), nil
}

func (b s3Bucket) putPart(ctx context.Context, name, id string, number int, data []byte) (string, error) {
	reply, err := b.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: b.bucket, Key: &name, UploadId: &id, PartNumber: new(int32(number)), Body: bytes.NewReader(data), ContentMD5: s3Checksum(data),
	})
	if err != nil {
		return "", s3Error(err)
	}
	return orZero(reply.ETag), nil
}

func (b s3Bucket) finishParts(ctx context.Context, name, id string, tags []string) error {
	parts := make([]types.CompletedPart, len(tags))
	for i := range tags {
		parts[i] = types.CompletedPart{ETag: &tags[i], PartNumber: new(int32(i + 1))}
	}
	_, err := b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: b.bucket, Key: &name, UploadId: &id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return s3Error(err)
}

func (b s3Bucket) abortParts(ctx context.Context, name, id string) error {
	_, err := b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: b.bucket, Key: &name, UploadId: &id})
	return s3Error(err)
}
