package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/anylane/anylane/opencl/internal/driver"
	"github.com/anylane/anylane/opencl/internal/native"
	"github.com/anylane/anylane/opencl/internal/search"
)

// Fate is what became of a [Candidate].
type Fate string

// The fates.
const (
	Absent            Fate = "absent"
	Skipped           Fate = "skipped" // loading it would not be safe
	Damaged           Fate = "damaged" // truncated, or not a library
	WrongArchitecture Fate = "wrong architecture"
	MissingDependency Fate = "missing dependency"
	Refused           Fate = "refused by the linker namespace"
	LoadFailed        Fate = "failed to load" // for a reason that has no fate of its own
	NotOpenCL         Fate = "not an OpenCL library"
	NoPlatform        Fate = "no platform"
	NoDevice          Fate = "no device"
	Present           Fate = "present" // in a copied file system, with no fault to be seen
	Works             Fate = "works"
)

// Candidate is a library that was considered as a driver.
type Candidate struct {
	// Name is the name or path that was tried. Origin says who proposed it: the built-in list, an .icd file or an
	// environment variable.
	Name   string `json:"name"`
	Origin string `json:"origin"`
	// Path is where the file is, if it was seen.
	Path string `json:"path,omitempty"`
	Fate Fate   `json:"fate"`
	// Detail is a phrase that gives the particulars of the fate.
	Detail string `json:"detail,omitempty"`
	// Missing names the libraries that it needs and the system lacks.
	Missing []string `json:"missing,omitempty"`
	// Devices holds the [Info.Index] of each device that it reaches.
	Devices []int `json:"devices,omitempty"`
	// Remedy says how to mend it, in whole sentences.
	Remedy string `json:"remedy,omitempty"`
}

// discovery is one attempt to find devices.
type discovery struct {
	system search.System
	// open is nil when files are only to be examined.
	open func(name string) (native.Library, error)
	// chosenBy names whoever replaced the search with a list.
	chosenBy string

	candidates []Candidate
	devices    []*Device
	// known maps a device's handle, and its identity, to its index.
	known map[any]int
}

// starting lets one driver start at a time: loaders and drivers are not all safe to start from two threads.
var starting sync.Mutex

func newDiscovery(system search.System) *discovery {
	return &discovery{system: system, open: native.Open, known: map[any]int{}}
}

// run tries every candidate, and returns d.
func (d *discovery) run(candidates []search.Candidate) *discovery {
	if d.open != nil && !native.Available {
		return d
	}
	for _, found := range candidates {
		d.candidates = append(d.candidates, d.try(found, d.open))
	}
	if d.open != nil && d.system.OS == "android" && len(d.devices) == 0 {
		d.retryInVendorNamespace(candidates)
	}

	for i := range d.candidates {
		c := &d.candidates[i]
		sameFile := func(other Candidate) bool { return other.Fate == Works && other.Path == c.Path }
		refusedByName := c.Fate == Refused && c.Name != c.Path && c.Path != ""
		if refusedByName && slices.ContainsFunc(d.candidates, sameFile) {
			// What opens by its path is not refused: its folder is just not one that the linker searches.
			c.Fate, c.Path, c.Detail = Absent, "", ""
		}
		c.Remedy = d.remedyFor(*c)
	}
	return d
}

var faultFates = map[search.Fault]Fate{search.Damaged: Damaged, search.Foreign: WrongArchitecture}

// try examines a library, loads it unless that is unsafe or open is nil, and says what became of it.
func (d *discovery) try(found search.Candidate, open func(string) (native.Library, error)) Candidate {
	c := Candidate{Name: found.Name, Origin: found.Origin, Path: found.Path}
	var finding search.Finding
	if c.Path != "" {
		finding = d.system.Examine(c.Path)
	}

	fate, faulty := faultFates[finding.Fault]
	switch {
	case found.Objection != "":
		c.Fate, c.Detail = Skipped, found.Objection
	case found.Load == "":
		c.Fate = Absent
	case faulty:
		c.Fate, c.Detail = fate, finding.Detail
	case open != nil:
		d.load(&c, found.Load, open)
	case finding.Fault == search.Unreadable:
		c.Fate, c.Detail = LoadFailed, finding.Detail
	case d.system.LacksSymbols(c.Path, driver.EntrySymbols) && !d.forwards(c.Path):
		c.Fate, c.Detail = NotOpenCL, driver.ErrNotOpenCL.Error()
	case !d.findMissing(&c, ""):
		c.Fate = Present
	}
	return c
}

// forwards says whether a library with no OpenCL functions of its own gets them from a dependency, or may do.
func (d *discovery) forwards(file string) bool {
	return slices.ContainsFunc(d.system.Dependencies(file), func(needed search.Dependency) bool {
		return needed.Path == "" || !d.system.LacksSymbols(needed.Path, driver.EntrySymbols)
	})
}

// load opens a library and adds its devices.
func (d *discovery) load(c *Candidate, name string, open func(string) (native.Library, error)) {
	starting.Lock()
	defer starting.Unlock()
	native.BeginLoading()
	defer native.EndLoading()
	native.SaveSignals()
	defer native.RestoreSignals()

	library, err := open(name)
	if err != nil {
		d.explain(c, err)
		return
	}
	platforms, err := driver.Platforms(library)
	if err != nil {
		c.Fate, c.Detail = NoPlatform, err.Error()
		if errors.Is(err, driver.ErrNotOpenCL) {
			c.Fate = NotOpenCL
		}
		return
	}

	c.Fate, c.Detail = NoDevice, "its platform lists no device"
	for _, platform := range platforms {
		devices, err := devicesOf(platform)
		if err != nil {
			c.Detail = strings.TrimPrefix(err.Error(), "opencl: ")
		}
		d.add(c, devices)
	}
	if len(c.Devices) > 0 {
		var names []string
		for _, index := range c.Devices {
			names = append(names, d.devices[index].Name)
		}
		c.Fate, c.Detail = Works, strings.Join(names, ", ")
	}
}

// identity recognises a device behind a wrapper or a second copy of its driver, where its handle differs. The ordinal
// keeps apart equal cards of one platform.
type identity struct {
	platform, name, version, driver string
	ordinal                         int
}

// add records that a candidate reaches some devices, and lists those that are new.
func (d *discovery) add(c *Candidate, devices []*Device) {
	equals := map[identity]int{}
	for _, device := range devices {
		kind := identity{device.Platform, device.Name, device.DeviceVersion, device.DriverVersion, 0}
		who := kind
		who.ordinal = equals[kind]
		equals[kind]++

		index, seen := d.known[device.handle]
		if !seen {
			index, seen = d.known[who]
		}
		if !seen {
			index = len(d.devices)
			device.Index, device.Library = index, cmp.Or(c.Path, c.Name)
			d.devices = append(d.devices, device)
		}
		d.known[device.handle], d.known[who] = index, index
		if !slices.Contains(c.Devices, index) {
			c.Devices = append(c.Devices, index)
		}
	}
}

// explain turns the linker's complaint into a fate. The phrases are those of glibc, musl, Bionic and dyld.
func (d *discovery) explain(c *Candidate, err error) {
	complaint := strings.Join(strings.Fields(err.Error()), " ")
	c.Fate, c.Detail = LoadFailed, complaint
	unfound := errors.Is(err, fs.ErrNotExist) || mentions(complaint, "no such file", "not found")
	switch {
	case mentions(complaint, "not accessible for the namespace"):
		c.Fate = Refused
	case mentions(complaint, "wrong elf class", "-bit instead of", "e_machine", "incompatible architecture"):
		c.Fate = WrongArchitecture
	case !unfound || mentions(complaint, "version `", "symbol not found"): // it stays LoadFailed
	case c.Path != "" && d.findMissing(c, complaint): // which has set the fate
	case c.Path != "" && d.system.OS == "android" && strings.Contains(complaint, c.Name+`" not found`):
		// Since Android 12 a library that the manifest leaves out is simply not found.
		c.Fate = Refused
	case c.Path != "" || mentions(complaint, "needed by"):
		c.Fate = MissingDependency
	case errors.Is(err, fs.ErrNotExist) || strings.Contains(complaint, c.Name):
		c.Fate, c.Detail = Absent, ""
	default:
		c.Fate = MissingDependency
	}
}

// findMissing names the dependencies that are not to be found. The linker knows places that the search does not, so its
// complaint, where there is one, must name one of them.
func (d *discovery) findMissing(c *Candidate, complaint string) bool {
	var names, phrases []string
	confirmed := complaint == ""
	for _, needed := range d.system.Dependencies(c.Path) {
		if needed.Path != "" {
			continue
		}
		phrase := needed.Name
		if needed.NeededBy != path.Base(c.Path) {
			phrase = fmt.Sprintf("%s (for %s)", needed.Name, needed.NeededBy)
		}
		names, phrases = append(names, needed.Name), append(phrases, phrase)
		confirmed = confirmed || strings.Contains(complaint, needed.Name)
	}
	if len(names) == 0 || !confirmed {
		return false
	}
	c.Fate, c.Missing, c.Detail = MissingDependency, names, "it needs "+strings.Join(phrases, ", ")
	return true
}

// retryInVendorNamespace is Android's last resort: the function with which the system loads graphics drivers. An app
// cannot open the library that exports it.
func (d *discovery) retryInVendorNamespace(candidates []search.Candidate) {
	support := d.system.Named("", "libvndksupport.so")[0]
	if support.Load == "" {
		return
	}
	library, err := d.open(support.Load)
	if err != nil {
		return
	}
	load := library.Symbol("android_load_sphal_library")
	if load == 0 {
		return
	}
	open := func(name string) (native.Library, error) {
		if handle := native.CallWithName(load, nil, name, native.OpenFlags); handle != 0 {
			return native.Library(handle), nil
		}
		return 0, fs.ErrNotExist
	}
	for i, found := range candidates {
		if !slices.Contains([]Fate{Absent, Refused, MissingDependency, LoadFailed}, d.candidates[i].Fate) {
			continue
		}
		if c := d.try(found, open); c.Fate == Works {
			c.Detail += ", through android_load_sphal_library"
			d.candidates[i] = c
		}
	}
}
