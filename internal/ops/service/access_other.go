//go:build !windows

package service

// grant leaves the files as they are. A file has one owner here, and whose it is is the administrator's choice.
func (Definition) grant() error { return nil }
