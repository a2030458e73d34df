package selfcheck

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// A marker is a file that exists while a process is inside a driver, with a lock that the process holds meanwhile. The
// system releases the lock when a process ends, so that a marker without one shows a death. Where the files cannot be
// written, deaths go unnoticed and nothing else is lost.
type marker struct {
	path string // without an extension; "" keeps nothing

	mutex  sync.Mutex
	inside int // goroutines
	lock   *flock.Flock
}

func (m *marker) enter() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.inside++
	if m.inside > 1 || m.path == "" || os.MkdirAll(filepath.Dir(m.path), 0o700) != nil {
		return
	}
	m.lock = flock.New(m.path + ".lock")
	if m.lock.RLock() == nil {
		_ = os.WriteFile(m.path+".busy", nil, 0o600)
	}
}

func (m *marker) leave() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.inside--
	if m.inside > 0 || m.lock == nil {
		return
	}
	_ = os.Remove(m.path + ".busy")
	_ = m.lock.Close()
	m.lock = nil
}

// takeDeath reports whether a process has died inside since the last call.
func (m *marker) takeDeath() bool {
	if _, err := os.Stat(m.path + ".busy"); m.path == "" || err != nil {
		return false
	}
	lock := flock.New(m.path + ".lock")
	defer lock.Close()
	isAlone, _ := lock.TryLock()
	return isAlone && os.Remove(m.path+".busy") == nil
}
