package service

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/windows"
)

// grant adds the service's account to the access lists of its files.
func (d Definition) grant() error {
	account, err := d.account()
	if err != nil {
		return fmt.Errorf("look up %s: %w", d.User, err)
	}
	var failures []error
	allowAll := func(paths []string, rights windows.ACCESS_MASK) {
		for _, path := range paths {
			if err := allow(path, account, rights); err != nil && !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, fmt.Errorf("%s: %w", path, err))
			}
		}
	}
	allowAll(d.Reads, windows.FILE_GENERIC_READ)
	allowAll(d.Replaces, windows.FILE_GENERIC_READ|windows.DELETE)
	return errors.Join(failures...)
}

// account understands the two spellings that only the service manager knows.
func (d Definition) account() (*windows.SID, error) {
	name := strings.TrimPrefix(d.User, `.\`)
	if name == "" || strings.EqualFold(name, "LocalSystem") {
		return windows.CreateWellKnownSid(windows.WinLocalSystemSid)
	}
	sid, _, _, err := windows.LookupSID("", name)
	return sid, err
}

func allow(path string, account *windows.SID, rights windows.ACCESS_MASK) error {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	list, _, err := descriptor.DACL()
	if list == nil || errors.Is(err, windows.ERROR_OBJECT_NOT_FOUND) {
		return nil // without a list, everyone may
	}
	list, err = windows.ACLFromEntries([]windows.EXPLICIT_ACCESS{{
		AccessPermissions: rights, AccessMode: windows.GRANT_ACCESS,
		Trustee: windows.TRUSTEE{TrusteeForm: windows.TRUSTEE_IS_SID, TrusteeValue: windows.TrusteeValueFromSID(account)},
	}}, list)
	if err != nil {
		return err
	}
	control, _, err := descriptor.Control()
	if err != nil {
		return err
	}
	parts := windows.SECURITY_INFORMATION(windows.DACL_SECURITY_INFORMATION)
	if control&windows.SE_DACL_PROTECTED != 0 {
		parts |= windows.PROTECTED_DACL_SECURITY_INFORMATION // a private file still inherits nothing
	}
	return windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, parts, nil, nil, list, nil)
}
