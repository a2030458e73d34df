package opencl

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/anylane/anylane/opencl/internal/native"
)

// installRemedies is keyed by GOOS.
var installRemedies = map[string]string{
	"linux": "Install the OpenCL driver of your GPU (nvidia-opencl-icd, rocm-opencl-icd, intel-opencl-icd, or the " +
		"board's libmali), pass the GPU into the container if this is one, or name the driver in ANYLANE_OPENCL.",
	"android": "Not every phone has an OpenCL driver. Look for one with: adb shell find /vendor -iname '*opencl*' -o " +
		"-name '*mali*.so'. If there is one, name it in ANYLANE_OPENCL; if not, use the CPU.",
	"windows": "Install the graphics driver from the maker of your GPU, which puts OpenCL.dll in System32.",
	"darwin":  "OpenCL is part of macOS, but a virtual machine usually has no GPU for it. Use the CPU there.",
}

func (d *discovery) remedyFor(c Candidate) string {
	if (c.Fate == NoPlatform || c.Fate == NoDevice) && len(d.gpus()) > 0 {
		return "" // an empty loader, or a driver for other hardware, does no harm
	}

	file := cmp.Or(c.Path, c.Name)
	switch c.Fate {
	case Absent:
		if strings.HasSuffix(c.Origin, ".icd") {
			return fmt.Sprintf("Reinstall the driver that %s names, or delete that file.", c.Origin)
		}
	case Skipped:
		if c.Path == "" {
			return fmt.Sprintf("Give an absolute path instead of %q.", c.Name)
		}
	case Damaged:
		return fmt.Sprintf("Reinstall %s and the libraries that it needs, or copy them again in full.", file)
	case WrongArchitecture:
		return fmt.Sprintf("Install the driver for %s, or build the program for the architecture of %s.",
			d.system.Architecture, file)
	case MissingDependency:
		missing := cmp.Or(strings.Join(c.Missing, ", "), "the library that it needs")
		if d.open == nil {
			return fmt.Sprintf("Check that the copy is whole: %s may be in a folder that was left out, such as "+
				"/system or /apex. If the device lacks it too, this driver cannot load.", missing)
		}
		if d.system.OS == "android" {
			return fmt.Sprintf("Use the driver where the phone keeps it: a copy in an app or another folder cannot "+
				"reach %s.", missing)
		}
		return fmt.Sprintf("Install %s, or add its folder to the library search path.", missing)
	case Refused:
		return fmt.Sprintf("Name %s in the app's manifest with <uses-native-library>. The phone must also list it in "+
			"/vendor/etc/public.libraries.txt; if it does not, only a program started from adb shell can use the GPU.",
			path.Base(c.Name))
	case LoadFailed:
		if strings.Contains(c.Detail, "libstdc++") {
			return "The driver needs a newer libstdc++ than the process has. If it brings its own, open it before " +
				"any other driver: put it first in ANYLANE_OPENCL."
		}
		return fmt.Sprintf("Check that %s is readable and was made for this version of the system.", file)
	case NoDevice:
		return "Check that the GPU's kernel driver is loaded and matches this library, and that this user may open " +
			"its device file (/dev/nvidia*, /dev/kfd, /dev/dri/*, /dev/mali0, /dev/kgsl-3d0)."
	case NoPlatform:
		return "If this is a loader, it has no driver behind it. If it is a driver, it found none of its GPUs. " +
			installRemedies[d.system.OS]
	}
	return ""
}

// fatesByRelevance orders the fates by how much each says about why there is no GPU.
var fatesByRelevance = []Fate{
	Refused, MissingDependency, Damaged, WrongArchitecture, LoadFailed, Skipped, NoDevice, NoPlatform, NotOpenCL,
}

// culprit returns the candidate that best explains a failure.
func (d *discovery) culprit() (Candidate, bool) {
	for _, fate := range fatesByRelevance {
		if i := slices.IndexFunc(d.candidates, func(c Candidate) bool { return c.Fate == fate }); i >= 0 {
			return d.candidates[i], true
		}
	}
	return Candidate{}, false
}

// notFound explains why there is no GPU.
func (d *discovery) notFound() *NotFoundError {
	if d.open != nil && !native.Available {
		return &NotFoundError{Reason: "not available in this build", notInBuild: true,
			Remedy: "Build for Linux, macOS or Windows, or for Android with cgo, and without the tag noopencl."}
	}
	e := &NotFoundError{Reason: "no OpenCL driver is installed", Candidates: d.candidates}
	general := installRemedies[d.system.OS]
	switch d.chosenBy {
	case "":
	case overrideVariable:
		e.Reason = "no library named in " + overrideVariable + " exists"
		general = "Correct " + overrideVariable + ", or unset it to search the usual places."
	default:
		e.Reason = "none of the given libraries exists"
		general = "Give the absolute path of a driver or a loader."
	}

	var reasons []string
	if len(d.devices) > 0 {
		var others []string
		for _, device := range d.devices {
			what := string(device.Kind)
			if !device.usable {
				what = "unavailable, or without a compiler"
			}
			others = append(others, fmt.Sprintf("%s (%s)", device.Name, what))
		}
		reasons = append(reasons, "no OpenCL GPU, only "+strings.Join(others, ", "))
	}
	if c, found := d.culprit(); found {
		reasons = append(reasons, fmt.Sprintf("%s: %s: %s", c.Name, c.Fate, c.Detail))
		e.Remedy = c.Remedy
	}
	e.Reason = cmp.Or(strings.Join(reasons, "; "), e.Reason)
	e.Remedy = cmp.Or(e.Remedy, general)
	return e
}
