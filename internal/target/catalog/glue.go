package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"

	"github.com/lakefeed/lakefeed/internal/format/delta"
	"github.com/lakefeed/lakefeed/internal/names"
	"github.com/lakefeed/lakefeed/internal/target/rest"
)

const providerKey, tableTypeKey = "spark.sql.sources.provider", "table_type"

// GlueOptions says which Data Catalog it is, and how to sign in. Without a key, the SDK's default chain does.
type GlueOptions struct {
	Region, CatalogID, Endpoint  string
	AccessKeyID, SecretAccessKey string
}

type glueService struct {
	client *glue.Client
	id     *string
}

// Glue sends no request yet. Its namespaces have one level, the database.
func Glue(o GlueOptions) *Catalog {
	settings := glue.Options{
		Region: o.Region, HTTPClient: awshttp.NewBuildableClient().WithTimeout(rest.Timeout),
		Credentials: credentials.NewStaticCredentialsProvider(o.AccessKeyID, o.SecretAccessKey, ""),
	}
	if o.AccessKeyID == "" {
		settings.Credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			chain, err := config.LoadDefaultConfig(ctx, config.WithRegion(o.Region))
			var found aws.Credentials
			if err == nil {
				found, err = chain.Credentials.Retrieve(ctx)
			}
			if err != nil {
				return found, fmt.Errorf("no AWS credentials: set access_key_id and secret_access_key under catalogs. The default chain said: %s", err.Error())
			}
			return found, nil
		}))
	}
	g, title := glueService{}, "Glue in "+o.Region
	if o.Endpoint != "" {
		settings.BaseEndpoint, title = &o.Endpoint, title+" at "+o.Endpoint
	}
	if o.CatalogID != "" {
		g.id, title = &o.CatalogID, title+", catalog "+o.CatalogID
	}
	g.client = glue.New(settings)
	return newCatalog(title, g, names.Athena)
}

func (g glueService) probe(ctx context.Context, name []string, location string) error {
	ctx, cancel := context.WithTimeout(ctx, rest.Timeout)
	defer cancel()
	_, err := g.find(ctx, name, location)
	return plainGlueError(err)
}

// find returns nil if there is no such entry.
func (g glueService) find(ctx context.Context, name []string, location string) (*types.Table, error) {
	reply, err := g.client.GetTable(ctx, &glue.GetTableInput{CatalogId: g.id, DatabaseName: &name[0], Name: &name[1]})
	if is[*types.EntityNotFoundException](err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	} else if reply.Table == nil {
		return nil, errors.New("the reply holds no table; check endpoint")
	}
	t, theirs := reply.Table, ""
	if s := t.StorageDescriptor; s != nil { // Spark puts a placeholder in Location
		theirs = cmp.Or(cmp.Or(s.SerdeInfo, &types.SerDeInfo{}).Parameters["path"], aws.ToString(s.Location))
	}
	return t, checkOurs(theirs, location, strings.EqualFold(cmp.Or(t.Parameters[tableTypeKey], t.Parameters[providerKey]), "delta"))
}

func (g glueService) register(ctx context.Context, name []string, location string, columns delta.Schema) error {
	ctx, cancel := context.WithTimeout(ctx, rest.Timeout) // else the SDK would wait that long three times
	defer cancel()
	theirs, err := g.find(ctx, name, location)
	switch {
	case err != nil:
	case theirs == nil:
		err = g.create(ctx, name, location, glueColumns(columns, nil))
	default:
		err = g.update(ctx, name, theirs, glueColumns(columns, theirs.StorageDescriptor.Columns))
	}
	return plainGlueError(err)
}

// create makes the entry that Glue's crawler makes of a Delta table. Athena's own DDL would refuse deletion vectors.
func (g glueService) create(ctx context.Context, name []string, location string, columns []types.Column) error {
	input := &glue.CreateTableInput{CatalogId: g.id, DatabaseName: &name[0], TableInput: &types.TableInput{
		Name: &name[1], TableType: new("EXTERNAL_TABLE"), PartitionKeys: []types.Column{},
		Parameters: map[string]string{"EXTERNAL": "TRUE", "classification": "delta", tableTypeKey: "delta", providerKey: "delta"},
		StorageDescriptor: &types.StorageDescriptor{
			Location: &location, Columns: columns,
			InputFormat:  new("org.apache.hadoop.mapred.SequenceFileInputFormat"),
			OutputFormat: new("org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat"),
			SerdeInfo: &types.SerDeInfo{
				SerializationLibrary: new("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"),
				Parameters:           map[string]string{"path": location, "serialization.format": "1"},
			},
		},
	}}
	_, err := g.client.CreateTable(ctx, input)
	if is[*types.EntityNotFoundException](err) {
		_, err = g.client.CreateDatabase(ctx, &glue.CreateDatabaseInput{CatalogId: g.id, DatabaseInput: &types.DatabaseInput{Name: &name[0]}})
		if err == nil || is[*types.AlreadyExistsException](err) {
			_, err = g.client.CreateTable(ctx, input)
		}
	}
	return err
}

// update keeps what others have put in the entry, and fails if they change it meanwhile.
func (g glueService) update(ctx context.Context, name []string, theirs *types.Table, columns []types.Column) error {
	stored := *theirs.StorageDescriptor
	if slices.EqualFunc(stored.Columns, columns, func(a, b types.Column) bool {
		return strings.EqualFold(aws.ToString(a.Name), *b.Name) && strings.EqualFold(aws.ToString(a.Type), *b.Type)
	}) {
		return nil
	}
	stored.Columns = columns
	// Spark's own copy of the old columns would contradict the new ones.
	maps.DeleteFunc(theirs.Parameters, func(key, _ string) bool { return strings.HasPrefix(key, "spark.sql.sources.schema") })
	_, err := g.client.UpdateTable(ctx, &glue.UpdateTableInput{CatalogId: g.id, DatabaseName: &name[0], VersionId: theirs.VersionId, TableInput: &types.TableInput{
		Name: &name[1], TableType: theirs.TableType, Description: theirs.Description, Owner: theirs.Owner, Retention: theirs.Retention,
		Parameters: theirs.Parameters, PartitionKeys: theirs.PartitionKeys, StorageDescriptor: &stored,
	}})
	return err
}

// glueColumns keeps the comments of the old columns.
func glueColumns(columns delta.Schema, old []types.Column) []types.Column {
	known := map[string]types.Column{}
	for _, c := range old {
		known[strings.ToLower(aws.ToString(c.Name))] = c
	}
	all := make([]types.Column, len(columns))
	for i, c := range columns {
		name := strings.ToLower(c.Name)
		all[i] = known[name]
		all[i].Name, all[i].Type = &name, new(strings.TrimSuffix(sqlType(c.Type), "_ntz"))
	}
	return all
}

// plainGlueError leaves out the request's id, so that a lasting failure is the same each time.
func plainGlueError(err error) error {
	if cause, unreached := errors.AsType[*net.OpError](err); unreached {
		return fmt.Errorf("%w; check region, endpoint and the network", cause)
	}
	refusal, refused := errors.AsType[smithy.APIError](err)
	call, named := errors.AsType[*smithy.OperationError](err)
	if !refused || !named {
		return err
	}
	// A message about a signature goes on to quote the request, with any session token.
	message, _, _ := strings.Cut(refusal.ErrorMessage(), "\n")
	text := fmt.Sprintf("%s: %s: %.500s", call.Operation(), refusal.ErrorCode(), message)
	if code := refusal.ErrorCode(); code == "AccessDeniedException" || code == "UnrecognizedClientException" || code == "InvalidSignatureException" {
		text += "; check the credentials, and that they may call GetTable, CreateTable, UpdateTable and CreateDatabase"
	}
	return errors.New(text)
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
