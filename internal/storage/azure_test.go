package storage

import "testing"

func TestAzureSignsInToTheEndpointsCloud(t *testing.T) {
	for _, c := range []struct{ endpoint, variable, want string }{
		{"", "", ""},
		{"https://acct.blob.core.usgovcloudapi.net", "", "https://login.microsoftonline.us/"},
		{"https://acct.dfs.core.chinacloudapi.cn/", "", "https://login.chinacloudapi.cn/"},
		{"https://acct.dfs.core.chinacloudapi.cn/", "https://login.example.com/", ""},
	} {
		t.Setenv("AZURE_AUTHORITY_HOST", c.variable)
		if got := (AzureOptions{Account: "acct", Endpoint: c.endpoint}).cloud().ActiveDirectoryAuthorityHost; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
