package status

import (
	"cmp"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/report"
)

// Meter turns what one table does into its figures, and the facts of its verdict. Any goroutine may use it.
type Meter struct {
	turns  *Turns
	record func(Event)
	log    zerolog.Logger

	mu    sync.Mutex
	began time.Time
	// now has no verdict, but in its place the table's own failure.
	now report.Table
	// held means that the failure is a hold, and reloadDue that only a load ends it.
	held, reloadDue bool
	// shown, since and movedAt are those of Facts. unanswered is since when no member of the group has had the table.
	shown                      bool
	since, movedAt, unanswered time.Time
	longSteps                  int
	// triedLoad means that a load has read rows and ended with no commit.
	triedLoad bool
	// published ends the newest window that capture has begun to queue, and
	// readAt is when that was. inLog is the position of the newest version.
	published, inLog change.Position
	// oldest ends the first window that was queued since all were committed.
	oldest change.Position
	readAt time.Time
	// queuedAt is when the oldest uncommitted change was queued. takenAt is when
	// the actor began on the commit in flight, which has all that was read by takenUpTo.
	queuedAt, takenAt, takenUpTo time.Time
	load                         loadMeter
	tally                        Tally
}

// Tally is what a table did in the present run.
type Tally struct {
	Rows, LoadedRows                  int64
	Active, Loaded, Reshaped, Skipped bool
}

// Trouble is a table's own failure. Held means that no retry ends it, and ReloadDue that only a load does.
type Trouble struct {
	Failure
	Held, ReloadDue bool
}

// Event is a load or a reshape, a failure or, with neither, a recovery.
type Event struct {
	Load          bool
	Mode, Error   string
	Rows, Version int64
	StartedAt     time.Time
}

// NewMeter goes on from a table's last known figures. record must not block.
func NewMeter(last report.Table, turns *Turns, record func(Event), log zerolog.Logger) *Meter {
	return &Meter{turns: turns, record: record, log: log, now: last, began: time.Now(), since: time.Now()}
}

func (m *Meter) update(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
}

// HeardSynced takes another member's word for when the table last equalled its source.
func (m *Meter) HeardSynced(at time.Time) {
	m.update(func() {
		if m.unanswered = (time.Time{}); at.After(m.now.SyncedAt) && !m.shown {
			m.now.SyncedAt = at
		}
	})
}

// HeardNothing returns since when no member has answered for the table.
func (m *Meter) HeardNothing() (since time.Time) {
	m.update(func() {
		m.unanswered = cmp.Or(m.unanswered, time.Now())
		since = m.unanswered
	})
	return since
}

// Enter notes the state that the table goes into.
func (m *Meter) Enter(state report.State) {
	m.update(func() {
		switch now := time.Now(); m.now.State {
		case state:
		case report.Planning:
			m.turns.opened.mark()
			m.movedAt = now
		case report.Opening, report.Streaming, report.Waiting:
			m.movedAt = now
		case report.Loading, report.Reshaping:
			m.since = now
		default: // it has rested, and must be shown anew to follow its source
			m.since, m.shown = now, false
		}
		m.now.State, m.takenAt = state, time.Time{}
	})
	if state.Bulk() {
		m.recoverIf(func() bool { return m.held })
	}
}

// LongStep marks work that shows no progress until done is called.
func (m *Meter) LongStep() (done func()) {
	m.update(func() { m.longSteps, m.movedAt = m.longSteps+1, time.Now() })
	return func() { m.update(func() { m.longSteps, m.movedAt = m.longSteps-1, time.Now() }) }
}

// Fetching notes that the actor begins on a commit. Call fetched if there were messages.
func (m *Meter) Fetching() (fetched func()) {
	m.update(func() {
		if m.takenAt.IsZero() {
			m.takenAt, m.takenUpTo = time.Now(), m.readAt
		}
	})
	return func() { m.update(m.changesMoved) }
}

// changesMoved is no progress of a load whose ranges are still to be read.
func (m *Meter) changesMoved() {
	if !m.now.State.Bulk() || m.load.read {
		m.movedAt = time.Now()
	}
}

// Opened notes what the target has.
func (m *Meter) Opened(head change.Head) {
	m.update(func() {
		m.now.Version, m.now.Rows, m.inLog = head.Version, head.Rows, head.Position
		if m.now.State != report.Retrying { // or else capture is still running
			m.published = head.Position
		}
	})
}

// Planned notes how the table follows its source.
func (m *Meter) Planned(by change.Tracking) {
	m.update(func() { m.now.Mode, m.now.Note, m.tally.Skipped = by.String(), "", false })
}

// LeftAlone notes that the table is skipped, or another member's, which is no failure.
func (m *Meter) LeftAlone(why string, skipped bool) {
	m.update(func() {
		m.now.Note, m.tally.Skipped = why, skipped
		m.clearFailure()
	})
}

// TookOver notes that the table has come from another member.
func (m *Meter) TookOver() {
	m.update(func() { m.began, m.readAt, m.queuedAt, m.now.Note = time.Now(), time.Time{}, time.Time{}, "" })
}

// Show has status say what the table does or waits for.
func (m *Meter) Show(doing string) { m.update(func() { m.now.Note = doing }) }

func (m *Meter) clearFailure() {
	m.now.Error, m.now.Cause, m.now.Next, m.now.FailingSince = "", "", "", time.Time{}
	m.held, m.reloadDue = false, false
}

// Publishing notes a batch of the window that ends at a position.
func (m *Meter) Publishing(to change.Position) {
	m.update(func() {
		if to != m.published {
			if m.readAt = time.Now(); m.allCommitted() {
				m.queuedAt, m.oldest = m.readAt, to
			}
			m.published = to
		}
		if to == m.oldest { // later windows only pile up behind it
			m.changesMoved()
		}
	})
}

// Advanced notes that the source has no change that the queue lacks.
func (m *Meter) Advanced() {
	m.succeed(func() bool {
		m.readAt = time.Now()
		return m.now.State == report.Streaming && m.allCommitted()
	})
}

func (m *Meter) allCommitted() bool { return !m.inLog.Before(m.published) }

// Committed notes a version.
func (m *Meter) Committed(receipt change.Receipt, head change.Head) {
	m.succeed(func() bool {
		m.now.Version, m.now.Rows, m.inLog = head.Version, head.Rows, head.Position
		m.movedAt = time.Now()
		if receipt.Operation == change.Reshape && m.now.State == report.Reshaping {
			m.tally.Active, m.tally.Reshaped, m.triedLoad, m.load.older = true, true, false, loadMark{}
			m.record(Event{Load: true, Mode: string(change.Reshape), Rows: head.Rows, Version: head.Version, StartedAt: m.load.began})
		}
		if receipt.Operation != change.Replace && receipt.Operation != change.Merge {
			return false
		}
		m.now.CommittedAt = time.Now()
		m.now.RowsWritten += receipt.Rows
		m.tally.Rows += receipt.Rows
		if m.tally.Active = true; receipt.Operation == change.Replace {
			m.tally.Loaded, m.tally.LoadedRows = true, m.tally.LoadedRows+receipt.Rows
			m.record(Event{Load: true, Mode: "full", Rows: receipt.Rows, Version: head.Version, StartedAt: m.load.began})
		}
		m.queuedAt, m.takenAt = m.takenAt, time.Time{}
		return true
	})
}

// Unchanged notes a scheduled load that found nothing new.
func (m *Meter) Unchanged() {
	m.succeed(func() bool {
		m.tally.Active = true
		return true
	})
}

// succeed makes an edit. If that reports the target in step with what was last
// read, any failure is over.
func (m *Meter) succeed(edit func() bool) {
	m.recoverIf(func() bool {
		if !edit() {
			return false
		}
		m.shown, m.triedLoad = true, false
		m.load.older = loadMark{}
		if !m.allCommitted() {
			m.now.SyncedAt = m.takenUpTo
		} else if !m.readAt.IsZero() {
			m.now.SyncedAt = m.readAt
		}
		return true
	})
}

// recoverIf makes an edit, and ends any failure if that reports true.
func (m *Meter) recoverIf(edit func() bool) {
	var wasFailing bool
	m.update(func() {
		if !edit() {
			return
		}
		if wasFailing = m.now.Error != ""; wasFailing {
			m.record(Event{Mode: m.now.Mode, Version: m.now.Version})
		}
		m.clearFailure()
	})
	if wasFailing {
		m.log.Info().Msg("recovered")
	}
}

// Failed logs the message, unless the failure is known.
func (m *Meter) Failed(why Trouble, message string) {
	var news bool
	m.update(func() {
		if news = m.now.Error != why.Error; m.now.Error == "" {
			m.now.FailingSince = time.Now()
			m.record(Event{Mode: m.now.Mode, Error: why.Error, Version: m.now.Version})
		}
		m.now.Error, m.now.Cause, m.now.Next, m.held, m.reloadDue, m.tally.Skipped = why.Error, why.Cause, why.Next, why.Held, why.ReloadDue, false
	})
	if news && message != "" {
		m.log.Error().Str(zerolog.ErrorFieldName, why.Error).Msg(message)
	}
}

// TakeTally returns what the table did since the last call.
func (m *Meter) TakeTally() (t Tally) {
	m.update(func() { t, m.tally = m.tally, Tally{Skipped: m.tally.Skipped} })
	return t
}

// LoadBegan notes a load, of which some rows may have been read earlier.
func (m *Meter) LoadBegan(estimated, resumed int64) {
	m.update(func() {
		m.readAt, m.movedAt = time.Now(), time.Now()
		m.load = loadMeter{began: m.readAt, rows: resumed, estimated: estimated}
	})
}

// LoadRange returns the functions that count the rows of one key range, and end it.
// Rows end a failure, unless an earlier load got as far and came to nothing.
func (m *Meter) LoadRange() (read func(rows int), end func()) {
	open := 0
	read = func(rows int) {
		m.turns.loaded.mark()
		m.recoverIf(func() bool {
			m.movedAt, m.load.open, open = time.Now(), m.load.open+1-open, 1
			m.load.add(rows, m.movedAt)
			return !m.triedLoad
		})
	}
	return read, func() {
		m.turns.loaded.mark()
		m.update(func() { m.load.open, m.movedAt = m.load.open-open, time.Now() })
	}
}

// RangesRead notes that all ranges are read. What is left is to catch up, and to commit.
func (m *Meter) RangesRead() { m.update(func() { m.load.read = true }) }

// LoadEnded notes the end of a load, with or without a commit.
func (m *Meter) LoadEnded() {
	m.update(func() { m.triedLoad, m.load = m.triedLoad || !m.load.older.at.IsZero(), loadMeter{} })
}

// Figures returns the table's figures, and its own failure.
func (m *Meter) Figures() report.Table {
	t, _ := m.Facts()
	return t
}

// Facts returns the figures, and those facts of the verdict that a meter knows.
func (m *Meter) Facts() (report.Table, Facts) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t, now := m.now, time.Now()
	f := Facts{
		Now: now, Name: t.Name, State: t.State, Mode: t.Mode, ReloadDue: m.reloadDue,
		Failure:  Failure{Error: t.Error, Cause: t.Cause, Next: t.Next, Since: t.FailingSince},
		SyncedAt: t.SyncedAt, Shown: m.shown, Since: m.since, MovedAt: m.movedAt, LongStep: m.longSteps > 0 || m.load.read, CommittedAt: t.CommittedAt,
	}
	switch turns := m.turns; {
	case t.State == report.Opening || t.State == report.Planning:
		f.TurnMovedAt = turns.opened.time()
	case t.State.Bulk() && m.load.open == 0 && !m.load.read:
		f.TurnMovedAt = turns.loaded.time()
	}
	if !t.SyncedAt.IsZero() {
		t.LagSeconds = now.Sub(t.SyncedAt).Seconds()
	}
	if since := cmp.Or(m.readAt, m.began); t.State != report.Stopped {
		t.SourceLagSeconds = now.Sub(since).Seconds()
	}
	if t.Load = m.load.report(now); !m.allCommitted() && !m.queuedAt.IsZero() && t.Load == nil {
		if !m.takenAt.IsZero() {
			t.CommitLagSeconds = now.Sub(m.takenAt).Seconds()
		}
		f.Uncommitted = now.Sub(m.queuedAt)
		t.QueueLagSeconds = max(f.Uncommitted.Seconds()-t.CommitLagSeconds, 0)
	}
	return t, f
}
