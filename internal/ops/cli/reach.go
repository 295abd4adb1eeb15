package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakefeed/lakefeed/config"
	"github.com/lakefeed/lakefeed/internal/agent"
	"github.com/lakefeed/lakefeed/internal/ops/admin"
	"github.com/lakefeed/lakefeed/internal/retry"
	"github.com/lakefeed/lakefeed/state"
)

// withAgent makes a command of a function that needs the state file.
func (p *program) withAgent(work func(context.Context, admin.Agent, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return p.attending(func(ctx context.Context, cfg *config.Config, args []string) error {
			return p.reach(ctx, cfg, nameOf(cmd), func(a admin.Agent) error { return work(ctx, a, args) })
		})(cmd, args)
	}
}

// attending is configured for a command that may do without the file's secrets,
// as it must in a terminal that lacks the agent's environment.
func (p *program) attending(run func(context.Context, *config.Config, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Load(p.configPath)
		if err != nil {
			p.noSecrets = exitError{exitUsage, err}
			if cfg, err = config.LoadWithoutSecrets(p.configPath); err != nil && (nameOf(cmd) == "status" || nameOf(cmd) == "page") {
				cfg, err = p.findRunningAgent(cmd.Context())
			}
			if err != nil || needState(cfg) != nil {
				return p.noSecrets
			}
		}
		return exitWith(exitFailed, run(cmd.Context(), cfg, args))
	}
}

// findRunningAgent returns enough of an invalid config to reach the agent that runs on its earlier text.
func (p *program) findRunningAgent(ctx context.Context) (*config.Config, error) {
	cfg := &config.Config{StatePath: config.StatePathOf(p.configPath)}
	client, err := admin.Dial(cfg.StatePath)
	if err == nil {
		_, err = client.Status(ctx)
	}
	p.running = client
	return cfg, err
}

const (
	// A command looks every startPoll whether an agent that is starting has opened its port, for startWait at most.
	startPoll = 50 * time.Millisecond
	startWait = 10 * time.Second
)

// needsNoSecrets has the commands that need no source and no storage, even with no agent running.
var needsNoSecrets = map[string]bool{"status": true, "state query": true, "state backup": true, "state prune": true, "page": true}

// onlyReads has the commands that work on a copy of the state file if no agent has it.
var onlyReads = map[string]bool{
	"reconfigure": true,
	"status":      true, "page": true, "plan": true, "diagnose": true, "verify": true, "state query": true, "state backup": true,
}

// nameOf spells a command as it was typed, with the flag that makes verify write.
func nameOf(cmd *cobra.Command) string {
	name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
	if repair, _ := cmd.Flags().GetBool("repair"); repair { // only verify has it
		name += " --repair"
	}
	return name
}

// attend opens the state file, unless another process has it. It gives an agent that is starting time to open its port.
func (p *program) attend(ctx context.Context, cfg *config.Config, command string) (*agent.Agent, error) {
	limitMemory(agent.MemoryBudget(cfg))
	var local *agent.Agent
	err := retry.Policy{Pause: startPoll, Within: startWait}.Do(ctx, func() (starting bool, err error) {
		local, err = agent.Attend(ctx, cfg, agent.Options{Command: command, ReadOnly: onlyReads[command], Log: p.quietLog()})
		held, isHeld := errors.AsType[*state.HeldError](err)
		return isHeld && cfg.Admin.Listen != "" && (held.Command == "run" || held.PID == 0) && !admin.OpenedSince(cfg.StatePath, held.Since), err
	})
	return local, err
}

// reach hands work the agent that holds the state file, or else opens the file.
func (p *program) reach(ctx context.Context, cfg *config.Config, command string, work func(admin.Agent) error) error {
	if p.running != nil {
		return work(p.running)
	}
	local, err := p.attend(ctx, cfg, command)
	if err == nil {
		if err = p.noSecrets; err == nil || needsNoSecrets[command] && cfg.Queue.Cluster == nil {
			err = work(local)
		}
		if closeErr := local.Close(); err == nil {
			err = closeErr
		}
		return err
	}
	held, isHeld := errors.AsType[*state.HeldError](err)
	if !isHeld {
		return exitWith(exitCannotStart, err)
	}
	client, dialErr := admin.Dial(cfg.StatePath)
	switch {
	case errors.Is(dialErr, fs.ErrNotExist), held.Command != "" && held.Command != "run":
		err = fmt.Errorf("%w. It has no admin port, which only run opens, once it has started, and only if admin.listen isn't off", err)
	case errors.Is(dialErr, fs.ErrPermission):
		err = fmt.Errorf("%w. Run this command as the same user as the agent, or as root or Administrator", dialErr)
	case dialErr != nil:
		err = dialErr
	default:
		return work(client)
	}
	return exitWith(exitCannotStart, err)
}

// needState keeps a command that only looks from making a state file.
func needState(cfg *config.Config) error {
	if _, err := os.Stat(cfg.StatePath); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no state file at %s yet. Start with: lakefeed run, or lakefeed sync", cfg.StatePath)
	}
	return nil
}
