package cli

import "github.com/lakefeed/lakefeed/internal/ops/readers"

// readerPreset is what init writes for an engine.
type readerPreset struct {
	script            readers.Kind
	settings, storage string
}

const readerNames = "snowflake, databricks, fabric, synapse or athena"

var readerPresets = map[string]readerPreset{
	"":           {"", "  # delta_profile: fast       # compatible is for readers without deletion vectors\n", azureStorage},
	"snowflake":  {readers.Snowflake, ntzSettings, azureStorage},
	"databricks": {readers.Databricks, ntzSettings, azureStorage},
	"fabric": {readers.Fabric, `  delta_profile: fast         # Fabric's pipelines and Python notebooks need compatible
  timestamp_type: utc         # its SQL endpoint and Direct Lake can't read ntz
`, oneLakeStorage},
	"synapse": {readers.SynapseServerless, `  delta_profile: compatible   # a serverless pool can't read deletion vectors
  timestamp_type: utc         # nor ntz
`, azureStorage},
	"athena": {readers.Athena, `  delta_profile: compatible   # Athena's CREATE TABLE takes no deletion vectors
  timestamp_type: utc         # nor ntz; with Glue under catalogs, both lines can go
`, s3Storage},
}

const ntzSettings = `  delta_profile: fast
  timestamp_type: ntz         # a datetime reads the same in any session's time zone
`

const azureStorage = `
# To write to Azure or S3, remove output_path and add:
# storage:
#   storage_type: azure
#   azure_account: myaccount
#   azure_container_name: lake
`

const s3Storage = `
# To write to S3, remove output_path and add:
# storage:
#   storage_type: s3
#   s3_bucket: my-lake
#   s3_region: us-east-1
`

const oneLakeStorage = `
# To write to a lakehouse, remove output_path and add these, with the names or the IDs from its address in the browser:
# storage:
#   storage_type: onelake
#   onelake_workspace: myworkspace
#   onelake_lakehouse: mylakehouse
`
