package config

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

func (st Storage) check(s value) {
	kind := s.get("storage_type")
	for _, cloud := range []StorageType{StorageAzure, StorageOneLake, StorageS3} {
		switch keys := s.withPrefix(string(cloud)+"_", st.keys()); {
		case len(keys) == 0 || st.Type == cloud || st.Resolved().Type == cloud || kind.reported():
		case !kind.isSet():
			kind.fail("is missing, though "+keys[0].name+" is set", "Add storage_type: "+string(cloud)+".")
		default:
			keys[0].warn("is not used with storage_type "+string(st.Type), "Remove the "+string(cloud)+"_ keys, or change storage_type.")
		}
	}
	switch st.Type {
	case StorageAzure:
		s.get("azure_account").required("Add the name of the storage account, and its azure_sas_token or azure_account_key unless Azure's default credentials apply.")
		s.get("azure_container_name").required("Add the name of the container.")
		s.getSecret("azure_account_key").failIf(st.AzureSASToken.isSet() && st.AzureAccountKey.isSet(), "can't be used with azure_sas_token", "Keep one of the two.")
	case StorageOneLake:
		st.checkOneLake(s)
	case StorageS3:
		s.get("s3_bucket").required("Add the name of the bucket.")
		s.get("s3_kms_key_id").failIf(st.S3KMSKeyID != "" && !strings.HasPrefix(st.S3Encryption, "aws:kms"), "needs an encryption that uses KMS", "Add s3_encryption: aws:kms.")
		id := s.getSecret("s3_access_key_id")
		id.failIf(id.isSet() != s.getSecret("s3_secret_access_key").isSet(),
			"and s3_secret_access_key go together, and one is missing", "Set both, or neither to use credentials_command or AWS's default credentials.")
	}
}

var bare = regexp.MustCompile(`^[\w$.-]*$`)

func (v value) bareName() string {
	text := v.text()
	v.failIf(!bare.MatchString(text) || v.name == "azure_account" && strings.Contains(text, "."),
		"must be a bare name", "Leave out the scheme, the domain and any folder; a folder goes in storage_base_path.")
	return text
}

func (v value) command() (command []string) {
	if v.node.Kind != yaml.SequenceNode {
		v.fail("must be a list", "Write the program and each argument as an item, such as [get-token, --json]. No shell is used.")
		return nil
	}
	for i, item := range v.items() {
		arg := item.expanded()
		if i == 0 {
			if arg = item.required("Name the program to run."); strings.ContainsAny(arg, `/\`) {
				arg = item.path()
			}
		}
		command = append(command, arg)
	}
	return command
}

// locateLake reads the keys that say where the tables lie, of which each kind of store uses others.
func (c *Config) locateLake(retrieval, storage, ref value) {
	out, root, base := &c.Output, retrieval.get("output_path"), retrieval.get("storage_base_path")
	if c.Storage.Type == StorageLocal {
		out.Path, c.Placeholders = root.path(), findPlaceholders(root)
		root.required("Add the folder for the tables, such as ./lake, or set up Azure or S3 under storage.")
		retrieval.get("direct_cloud_write").failIf(out.DirectCloudWrite, "demands cloud storage", "Set storage_type to azure or s3 under storage, or set this to false.")
		base.warnIf(base.text() != "", "is not used with local storage", "Make it part of output_path.")
		return
	}
	org, project, prefix := ref.get("org_guid"), ref.get("prj_guid"), ref.get("target_schema_prefix")
	if c.Storage.Type == StorageOneLake {
		c.locateLakehouse(base, prefix)
		return
	}
	out.basePath = base.cloudFolder()
	out.prefix = path.Join(org.cloudFolder(), project.cloudFolder(), prefix.cloudFolder(), out.basePath)
	c.Placeholders = findPlaceholders(storage.get("azure_account"), storage.get("azure_container_name"), storage.get("s3_bucket"), org, project, prefix, base)
}

func (v value) cloudFolder() string {
	v.refuseEscapes()
	text := v.text()
	parts := strings.FieldsFunc(text, func(r rune) bool { return r == '/' || r == '\\' })
	v.failIf(slices.Contains(parts, "..") || urlScheme.MatchString(text),
		"must be a folder inside the container or bucket", "Write it like lake/tables, with no scheme and no .. in it.")
	return path.Join(parts...)
}
