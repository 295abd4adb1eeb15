// Package service installs the agent as a systemd unit or a Windows service, and runs it as one.
package service

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"runtime"

	manager "github.com/kardianos/service"

	"github.com/lakefeed/lakefeed/internal/report"
)

const description = "Keeps Delta Lake tables equal to SQL Server tables"

// Definition is a service. Only Install needs more than its Name.
type Definition struct {
	Name string
	// Executable and Config are absolute paths.
	Executable, Config string
	// User is the account to run as. Empty means root, or LocalSystem.
	User string
	// Password is User's, which only Windows needs.
	Password string
	// Reads and Replaces are files that the account needs access to, if they exist. On Windows, Install grants it.
	Reads, Replaces []string
	// NoAdminPort means that only a signal reaches the agent.
	NoAdminPort bool
}

var (
	validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,79}$`)
	control   = regexp.MustCompile(`\pC`)
)

func (d Definition) check() error {
	if !validName.MatchString(d.Name) {
		return report.UsageError(fmt.Sprintf("%q can't name a service: use letters, digits, '-', '_' and '.'", d.Name))
	}
	if control.MatchString(d.Executable + d.Config + d.User) {
		return report.UsageError("a service can't have a control character in a path or a user's name")
	}
	return nil
}

func (d Definition) arguments() []string {
	return []string{"run", "--config", d.Config, "--service", d.Name}
}

// EnvironmentFile is where a systemd unit gets its variables from.
func (d Definition) EnvironmentFile() string {
	return filepath.Join(filepath.Dir(d.Config), d.Name+".env")
}

func (d Definition) open(program manager.Interface) (manager.Service, error) {
	unit, err := d.Unit()
	if err != nil {
		return nil, err
	}
	if platform := manager.Platform(); runtime.GOOS != "windows" && platform != "linux-systemd" {
		return nil, errors.New("this host runs neither systemd nor Windows: have your supervisor start lakefeed run, and restart it when it fails")
	}
	return manager.New(program, &manager.Config{
		Name: d.Name, DisplayName: d.Name, Description: description,
		Executable: d.Executable, Arguments: d.arguments(), UserName: d.User,
		Option: manager.KeyValue{
			"SystemdScript": unit,
			"Password":      d.Password,
			// Delayed, so that a SQL Server on the same host is up first.
			"DelayedAutoStart": true, "OnFailure": "restart", "OnFailureDelayDuration": "30s",
		},
	})
}

// Install registers the service to start at boot. It doesn't start it now.
func (d Definition) Install() error {
	err := d.do("install", func(s manager.Service) error {
		if _, err := s.Status(); err == nil {
			return errors.New("it exists already; uninstall it first, or give this one another --name")
		}
		return s.Install()
	})
	if err != nil {
		return err
	}
	// Only now does a virtual account, NT SERVICE\<name>, exist.
	if err := d.grant(); err != nil {
		return fmt.Errorf("service %s is installed, but its account could not be given access to its files. See that it has, and then start it: %w", d.Name, err)
	}
	return nil
}

// Uninstall stops the service and removes it. The agent's files stay.
func (d Definition) Uninstall() error {
	return d.do("uninstall", func(s manager.Service) error {
		if status, _ := s.Status(); status == manager.StatusRunning { // on an error, Uninstall says more
			if err := s.Stop(); err != nil {
				return err
			}
		}
		return s.Uninstall()
	})
}

// Start starts the service.
func (d Definition) Start() error { return d.do("start", manager.Service.Start) }

// Stop stops the service, and waits for it.
func (d Definition) Stop() error { return d.do("stop", manager.Service.Stop) }

func (d Definition) do(verb string, action func(manager.Service) error) error {
	s, err := d.open(nil)
	if err != nil {
		return err
	}
	switch err = action(s); {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s service %s: %w. Run this with sudo, or as Administrator", verb, d.Name, err)
	default:
		return fmt.Errorf("%s service %s: %w", verb, d.Name, err)
	}
}
