package simulation

import (
	"path"
	"strconv"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/testing/bytesearch"
)

// firstPersonal begins the values that are found in no other bytes, and that sort last as texts.
const firstPersonal = 999_777_000

// Personal gives a key's row a secret that no other has had, and returns the condition that finds it.
func (s *Server) Personal(key int32) (where change.Condition) {
	s.commit(func(rows *[maxKeys]row) []rowChange {
		op := change.Insert
		if rows[key].exists() {
			op = change.Update
		}
		rows[key][keyID], rows[key][secretID] = key, firstPersonal+s.next()
		where = change.Condition{Column: s.columns[1].Source, Value: strconv.Itoa(int(rows[key][secretID]))}
		return []rowChange{{op, rows[key]}}
	})
	return where
}

// Delete deletes a key's row, if there is one.
func (s *Server) Delete(key int32) {
	s.commit(func(rows *[maxKeys]row) (changes []rowChange) {
		if rows[key].exists() {
			changes = []rowChange{{change.Delete, rows[key]}}
		}
		rows[key] = row{}
		return changes
	})
}

// Holding names the files of the lake, hidden ones too, and the agents' queues that have a text.
func (w *World) Holding(text string) (places []string) {
	search := func(place string, data []byte) {
		if found, unreadable := bytesearch.Holds(data, text); found || unreadable != nil {
			places = append(places, place)
		}
	}
	disk := w.disk.View(nil)
	for names := []string{lakeRoot}; len(names) > 0; names = names[1:] {
		if data, err := disk.ReadFile(names[0]); err == nil {
			search(names[0], data)
		} else if folder, err := disk.Open(names[0]); err == nil {
			inside, _ := folder.Readdirnames(-1) // a file that has gone meanwhile has none
			for _, name := range inside {
				names = append(names, path.Join(names[0], name))
			}
			_ = folder.Close()
		}
	}
	for _, a := range w.agents {
		a.Queue.mu.Lock()
		for _, m := range a.Queue.messages {
			search("the queue of "+a.name, m.Body)
		}
		a.Queue.mu.Unlock()
	}
	return places
}
