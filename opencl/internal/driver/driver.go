// Package driver finds the platforms in a loaded OpenCL library and the address of each entry point, by whichever of
// three routes the library offers.
//
// driver.go has the routes. function.go has the table of entry points, and the 32-bit calling conventions.
package driver

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/anylane/anylane/opencl/internal/native"
)

// The routes to a library's functions.
const (
	Exports  = "exports"
	Pixel    = "loadOpenCLPointer"
	Dispatch = "dispatch table"
)

// The ways in which a library yields no platform.
var (
	ErrNotOpenCL  = errors.New("it has no OpenCL entry point")
	ErrNoPlatform = errors.New("it lists no platform")
)

// EntrySymbols are the exports of which a driver or a loader has at least one.
var EntrySymbols = []string{
	"clGetPlatformIDs", "clGetExtensionFunctionAddress", "clIcdGetPlatformIDsKHR", "loadOpenCLPointer",
}

// Platform is one implementation of OpenCL.
type Platform struct {
	Handle uintptr
	Route  string
	// Addresses holds 0 for each function that the platform lacks.
	Addresses [functionCount]uintptr
}

// route is one way into a library.
type route struct {
	name string
	// list is clGetPlatformIDs or clIcdGetPlatformIDsKHR, or 0 where the library does not offer this route.
	list    uintptr
	address func(platform uintptr, function signature) uintptr
}

// Platforms returns the platforms of the first route that has any.
func Platforms(library native.Library) ([]*Platform, error) {
	err := ErrNotOpenCL
	for _, find := range []func(native.Library) route{pixelRoute, exportRoute, dispatchRoute} {
		way := find(library)
		if way.list == 0 {
			continue
		}
		err = ErrNoPlatform
		var platforms []*Platform
		for _, handle := range way.handles() {
			if platform := way.bind(handle); platform != nil {
				platforms = append(platforms, platform)
			}
		}
		if len(platforms) > 0 {
			return platforms, nil
		}
	}
	return nil, err
}

// pixelRoute is for Google's Pixel phones, whose library hands out each function by name.
func pixelRoute(library native.Library) route {
	load := library.Symbol("loadOpenCLPointer")
	if load == 0 {
		return route{}
	}
	if enable := library.Symbol("enableOpenCL"); enable != 0 {
		native.Call(enable, nil)
	}
	return routeByName(Pixel, func(name string) uintptr { return native.CallWithName(load, nil, name) })
}

// exportRoute is for a loader, or a driver that exports the whole API.
func exportRoute(library native.Library) route {
	// Some vendor libraries export the few functions that a loader starts with, and nothing to work with.
	if library.Symbol(CreateContext.String()) == 0 && dispatchRoute(library).list != 0 {
		return route{}
	}
	return routeByName(Exports, library.Symbol)
}

func routeByName(name string, find func(string) uintptr) route {
	return route{name, find(GetPlatformIDs.String()), func(_ uintptr, f signature) uintptr { return find(f.name) }}
}

// dispatchRoute does what an ICD loader does (cl_khr_icd): a platform's handle points to the address of its table.
func dispatchRoute(library native.Library) route {
	const name = "clIcdGetPlatformIDsKHR"
	var list uintptr
	if find := library.Symbol(GetExtensionFunctionAddress.String()); find != 0 {
		list = native.CallWithName(find, nil, name)
	}
	if list == 0 {
		list = library.Symbol(name)
	}
	return route{Dispatch, list, func(platform uintptr, function signature) uintptr {
		table := *(*uintptr)(native.Pointer(platform))
		if table == 0 {
			return 0
		}
		return *(*uintptr)(native.Pointer(table + function.slot*unsafe.Sizeof(table)))
	}}
}

func (r route) handles() []uintptr {
	out := new(struct {
		handles [64]uintptr
		count   uint32
	})
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(out)
	capacity := uint32(len(out.handles))
	status := native.Call(r.list, []uintptr{
		uintptr(capacity), uintptr(unsafe.Pointer(&out.handles)), uintptr(unsafe.Pointer(&out.count)),
	})
	if int32(status) != 0 {
		return nil
	}
	return out.handles[:min(out.count, capacity)]
}

// bind takes only the functions of the platform's own version. A loader exports newer ones whatever the driver, and
// they would read past the end of an older driver's dispatch table.
func (r route) bind(handle uintptr) *Platform {
	if handle == 0 {
		return nil
	}
	query := r.address(handle, signatures[GetPlatformInfo])
	if query == 0 {
		return nil
	}
	version := versionOf(query, handle)
	platform := &Platform{Handle: handle, Route: r.name}
	for function, signature := range signatures {
		if signature.since != 0 && signature.since <= version {
			platform.Addresses[function] = r.address(handle, signature)
		}
	}
	for function, signature := range signatures {
		if signature.since == 0 {
			platform.Addresses[function] = platform.extension(signature.name)
		}
	}
	return platform
}

func (p *Platform) extension(name string) uintptr {
	if find := p.Addresses[GetExtensionFunctionAddressForPlatform]; find != 0 {
		return native.CallWithName(find, []uintptr{p.Handle}, name)
	}
	if find := p.Addresses[GetExtensionFunctionAddress]; find != 0 {
		return native.CallWithName(find, nil, name)
	}
	return 0
}

// versionOf returns 12 for OpenCL 1.2, and takes a platform that does not say to be 1.1.
func versionOf(query, platform uintptr) int {
	const platformVersion = 0x0901
	text := new([1024]byte)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(text)
	native.Call(query, []uintptr{platform, platformVersion, uintptr(len(text)), uintptr(unsafe.Pointer(text)), 0})
	var major, minor int
	if _, err := fmt.Fscanf(bytes.NewReader(text[:]), "OpenCL %d.%d", &major, &minor); err != nil {
		return 11
	}
	return 10*major + min(minor, 9)
}
