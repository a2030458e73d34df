package opencl

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/anylane/anylane/opencl/internal/search"
)

// AndroidLibraries returns the name of every library that is tried on Android. An app that targets API 31 or later must
// declare each in its manifest.
func AndroidLibraries() []string { return search.AndroidNames() }

// AppAccess says whether an Android app may open the driver. A program started from adb shell always may.
type AppAccess struct {
	Allowed bool `json:"allowed"`
	// Libraries names the drivers that the phone has and lets an app open.
	Libraries []string `json:"libraries,omitempty"`
	// Explanation says why or why not, in whole sentences.
	Explanation string `json:"explanation"`
	// Manifest holds the lines to put inside the <application> element of AndroidManifest.xml.
	Manifest []string `json:"manifest"`
}

func (d *discovery) appAccess() *AppAccess {
	access := &AppAccess{}
	for _, name := range AndroidLibraries() {
		access.Manifest = append(access.Manifest,
			fmt.Sprintf(`<uses-native-library android:name=%q android:required="false" />`, name))
	}

	listedIn, lists := d.system.PublicLibraries()
	var private []string
	for _, c := range d.candidates {
		name := path.Base(c.Name)
		switch {
		case c.Fate != Works && c.Fate != Present && c.Fate != Refused: // the phone has no such driver
		case listedIn[name] != "":
			access.Libraries = append(access.Libraries, name)
		default:
			private = append(private, name)
		}
	}
	slices.Sort(access.Libraries)
	slices.Sort(private)
	access.Libraries, private = slices.Compact(access.Libraries), slices.Compact(private)
	access.Allowed = len(access.Libraries) > 0

	const shellOnly = " A program started from adb shell can use the GPU; an app has to use the CPU. Neither a full " +
		"path nor a bundled copy of the driver helps."
	switch {
	case access.Allowed:
		name := access.Libraries[0]
		access.Explanation = fmt.Sprintf("An app may open %s, because %s lists it. An app that targets API 31 or "+
			"later must also name it in its manifest.", name, listedIn[name])
	case len(private) == 0:
		access.Explanation = "There is no usable driver for an app to open."
	case len(lists) == 0:
		access.Explanation = fmt.Sprintf("An app may not open %s, because there is no "+
			"/vendor/etc/public.libraries.txt to list it.", strings.Join(private, " or ")) + shellOnly
	default:
		access.Explanation = fmt.Sprintf("An app may not open %s, because it is not listed for %d-bit apps in %s.",
			strings.Join(private, " or "), d.system.Bits(), strings.Join(lists, " or ")) + shellOnly
	}
	return access
}
