package config

// The types of the keys that take one of a few words. The table of keys says what the words mean.
type (
	Authentication string // a way to log in to the source
	EntraMethod    string // a way to get a Microsoft Entra token
	Intent         string // the kind of replica that a login asks for
	Format         string // the format of a target table
	Compression    string // the codec of Parquet files
	Profile        string // the set of Delta features that a new table uses
	TimestampType  string // how times without a zone are stored
	DriftAction    string // what a change of a source table's schema leads to
	DriftHandling  string // when the DriftAction is taken
	GapAction      string // what happens when the source no longer has the changes that a table needs
	DeleteMode     string // what a deleted source row becomes
	SyncMode       string // how a table's changes are found
	WriteStrategy  string // how changes are applied to the target
	NoKeyStrategy  string // what happens to a table that has no key
	CDCAccess      string // the object through which CDC changes are read
	StorageType    string // the kind of store that holds the tables
	WebhookFormat  string // the payload that a webhook expects
	QueueStorage   string // where the queue keeps its messages
)

// The words, as the file spells them.
const (
	AuthSQL        Authentication = "sql"
	AuthIntegrated Authentication = "integrated"
	AuthKerberos   Authentication = "kerberos"
	AuthEntra      Authentication = "entra"

	EntraDefault          EntraMethod = "default"
	EntraManagedIdentity  EntraMethod = "managed_identity"
	EntraServicePrincipal EntraMethod = "service_principal"
	EntraPassword         EntraMethod = "password"
	EntraAzureCLI         EntraMethod = "azure_cli"

	IntentReadWrite Intent = "read_write"
	IntentReadOnly  Intent = "read_only"

	FormatDelta   Format = "delta"
	FormatIceberg Format = "iceberg"
	FormatParquet Format = "parquet"
	FormatCSV     Format = "csv"

	CompressionZstd   Compression = "zstd"
	CompressionSnappy Compression = "snappy"
	CompressionGzip   Compression = "gzip"
	CompressionNone   Compression = "none"

	ProfileFast       Profile = "fast"
	ProfileCompatible Profile = "compatible"

	TimestampNTZ TimestampType = "ntz"
	TimestampUTC TimestampType = "utc"

	DriftMigrate DriftAction = "migrate_target"
	DriftReload  DriftAction = "reload"
	DriftIgnore  DriftAction = "ignore"
	DriftFail    DriftAction = "fail"

	DriftImmediate DriftHandling = "immediate"
	DriftFailOnce  DriftHandling = "fail_once"

	GapReload GapAction = "reload"
	GapHold   GapAction = "hold"

	DeletePhysical DeleteMode = "physical"
	DeleteSoft     DeleteMode = "soft"

	SyncAuto SyncMode = "auto"
	SyncCT   SyncMode = "ct"
	SyncCDC  SyncMode = "cdc"
	SyncFull SyncMode = "full"

	WriteMerge  WriteStrategy = "merge"
	WriteAppend WriteStrategy = "append"
	WriteSCD2   WriteStrategy = "scd2"

	NoKeyFull NoKeyStrategy = "full"
	NoKeySkip NoKeyStrategy = "skip"
	NoKeyFail NoKeyStrategy = "fail"

	CDCTable     CDCAccess = "table"
	CDCFunction  CDCAccess = "function"
	CDCProcedure CDCAccess = "procedure"

	StorageLocal   StorageType = "local"
	StorageAzure   StorageType = "azure"
	StorageS3      StorageType = "s3"
	StorageOneLake StorageType = "onelake"

	WebhookJSON  WebhookFormat = "json"
	WebhookTeams WebhookFormat = "teams"
	WebhookSlack WebhookFormat = "slack"

	QueueFile   QueueStorage = "file"
	QueueMemory QueueStorage = "memory"
)
