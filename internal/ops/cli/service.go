package cli

import (
	"context"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/ops/admin"
	"github.com/lakefeed/lakefeed/internal/ops/service"
	"github.com/lakefeed/lakefeed/queue"
)

func (p *program) serviceCommand() *cobra.Command {
	d := &service.Definition{}
	control := func(verb, short, done string, action func(service.Definition) error) *cobra.Command {
		return &cobra.Command{
			Use: verb, Short: short, Example: "  lakefeed service " + verb, Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error {
				if err := action(*d); err != nil {
					return exitWith(exitFailed, err)
				}
				p.out.linef("Service %s %s", d.Name, done)
				return nil
			},
		}
	}
	cmd := p.group("service", "Run the agent as a systemd unit or a Windows service", "  lakefeed service install\n  lakefeed service start",
		p.serviceInstallCommand(d),
		control("uninstall", "Stop and remove the service; tables and state stay", "is removed.", service.Definition.Uninstall),
		control("start", "Start the service", "is starting. See how it does with: lakefeed status", service.Definition.Start),
		control("stop", "Stop the service, which finishes the commits in flight", "is stopped.", service.Definition.Stop))
	cmd.PersistentFlags().StringVar(&d.Name, "name", "lakefeed", "the service's `NAME`, to have several on one host")
	return cmd
}

func (p *program) serviceInstallCommand(d *service.Definition) *cobra.Command {
	var printUnit bool
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Have the agent start at boot, and again 30 seconds after a failure",
		Long: "Registers this program, with this configuration file, to start at boot. It needs root or Administrator.\n" +
			"On Windows, the password of --user is taken from the variable LAKEFEED_SERVICE_PASSWORD.",
		Example: "  sudo lakefeed service install --config /srv/lakefeed/lakefeed.yaml --user lakefeed\n  lakefeed service install --print",
		Args:    cobra.NoArgs,
		RunE: p.configured(func(_ context.Context, cfg *config.Config, _ []string) (err error) {
			if d.Executable, err = os.Executable(); err != nil {
				return err
			}
			d.Config, d.Password, d.NoAdminPort = cfg.Path, os.Getenv("LAKEFEED_SERVICE_PASSWORD"), cfg.Admin.Listen == ""
			if d.User == "" {
				d.User = os.Getenv("SUDO_USER")
			}
			if printUnit {
				unit, err := d.Unit()
				if err == nil {
					p.out.linef("%s", strings.TrimSpace(unit))
				}
				return err
			}
			// A trial run by hand leaves files that are private to whoever made it.
			d.Reads, d.Replaces = append(cfg.Files, cfg.Path), append(admin.PrivateFiles(cfg.StatePath), queue.AccessPath(cfg.Queue.Path))
			if err := d.Install(); err != nil {
				return err
			}
			p.sayInstalled(*d, cfg)
			return nil
		}),
	}
	cmd.Flags().StringVar(&d.User, "user", "", "the `ACCOUNT` to run as (default: whoever ran sudo, else root or LocalSystem)")
	cmd.Flags().BoolVar(&printUnit, "print", false, "print the systemd unit, and install nothing")
	return cmd
}

func (p *program) sayInstalled(d service.Definition, cfg *config.Config) {
	p.out.linef("Service %s is installed. It logs to %s.", d.Name, cfg.Logs.Dir)
	if len(cfg.Variables) > 0 {
		where := d.EnvironmentFile()
		if runtime.GOOS == "windows" {
			where = `the multi-string value Environment of HKLM\SYSTEM\CurrentControlSet\Services\` + d.Name
		}
		p.out.linef("A service doesn't see this shell's variables. Set %s, as NAME=value lines, in %s.", strings.Join(cfg.Variables, ", "), where)
	}
	p.out.linef("Start it with: lakefeed service start --name %s", d.Name)
}

// hostable gives run the flag with which a service starts it.
func (p *program) hostable(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.Flags().StringVar(&p.service, "service", "", "run as the service `NAME`, with log files; service install sets this")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if p.service == "" {
			return run(cmd, args)
		}
		return exitWith(exitCannotStart, service.Host(cmd.Context(), p.service, func(ctx context.Context) error {
			cmd.SetContext(ctx)
			return run(cmd, args)
		}))
	}
	return cmd
}
