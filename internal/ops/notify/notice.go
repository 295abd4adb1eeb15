package notify

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakefeed/lakefeed/internal/report"
)

// longestGathering keeps a steady trickle of notices from putting off their message for ever.
const longestGathering = 5 * time.Minute

// gathering is the notices of one kind that will share a message.
type gathering struct {
	began    time.Time
	timer    *time.Timer
	messages map[report.Name]string
}

// Notice sends a notice, together with all of its kind that follow without a pause.
func (n *Notifier) Notice(notice report.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed || len(n.receivers) == 0 {
		return
	}
	g := n.notices[notice.Kind]
	if g == nil {
		g = &gathering{began: time.Now(), messages: map[report.Name]string{}}
		g.timer = time.AfterFunc(n.timing.settle, func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.sendGathered(notice.Kind)
		})
		n.notices[notice.Kind] = g
	} else if time.Since(g.began) < longestGathering {
		g.timer.Reset(n.timing.settle)
	}
	g.messages[notice.Table] = notice.Message
}

func (n *Notifier) sendNotices() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, kind := range slices.Sorted(maps.Keys(n.notices)) {
		n.sendGathered(kind)
	}
}

func (n *Notifier) sendGathered(kind report.NoticeKind) {
	g := n.notices[kind]
	if g == nil {
		return
	}
	g.timer.Stop()
	delete(n.notices, kind)
	names := slices.SortedFunc(maps.Keys(g.messages), func(a, b report.Name) int { return strings.Compare(a.String(), b.String()) })
	e := event{Kind: kindNotice, Notice: kind, Message: g.messages[names[0]], Since: g.began.UTC().Truncate(time.Second)}
	subject := e.name(names)
	switch kind {
	case report.Reloading:
		e.Title, e.Data = "Reloading "+subject, "Readers see the last version until the reload commits."
	case report.ReshapingNotice:
		e.Title, e.Data = "Reshaping "+subject, "It is rewritten from its own files. Readers see the last version until that commits."
	case report.FolderChanged:
		e.Title, e.Data = "In a new folder: "+subject, "The old folder keeps its rows, and gets no more."
	case report.TableDropped:
		e.Title, e.Data = "Dropped at the source: "+subject, "The target keeps its rows, and gets no more."
	}
	n.postLocked(alerts, e)
}
