package opencl

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Family is a line of GPUs that want the same kind of kernel. It is empty for a CPU and for an unknown GPU.
type Family string

// The families.
const (
	Mali    Family = "Mali"
	Adreno  Family = "Adreno"
	PowerVR Family = "PowerVR"
	NVIDIA  Family = "NVIDIA"
	AMD     Family = "AMD"
	Intel   Family = "Intel"
	Apple   Family = "Apple"
)

type familyRule struct {
	family Family
	vendor string
	// pattern recognises the family in a device's name, or else in its vendor string.
	pattern *regexp.Regexp
	// model's last group finds the model in the name, or else in the version string, where older Adreno drivers give
	// it.
	model *regexp.Regexp
}

var familyRules = sync.OnceValue(func() []familyRule {
	rule := func(family Family, vendor, mark, model string) familyRule {
		return familyRule{family, vendor, regexp.MustCompile(`(?i)` + mark), regexp.MustCompile(`(?i)` + model)}
	}
	return []familyRule{
		rule(Mali, "Arm", `\b(Mali|Immortalis)\b|^ARM$`, `(?:Mali|Immortalis)[- ](G1-[a-z]+|\w+)`),
		rule(Adreno, "Qualcomm", `Adreno|Qualcomm|^FD\d{3}`, `(?:^FD|Adreno(?: ?\(TM\))? ?)(\d{3}\w?|[AX]\d[\w-]*)`),
		rule(PowerVR, "Imagination", `PowerVR|Imagination`, `PowerVR.*?\b([A-Z]{1,4}-?\d[\w-]*)`),
		rule(NVIDIA, "NVIDIA", `NVIDIA|GeForce|Quadro|Tesla`, `^(?:NVIDIA )?(.+)`),
		rule(AMD, "AMD", `AMD\b|Radeon|Advanced Micro Devices|^gfx\d`, `^(?:AMD )?([^:]+)`),
		rule(Intel, "Intel", `Intel\b`, `^(?:Intel(?:\(R\))? )?(.+)`),
		rule(Apple, "Apple", `^Apple\b`, `^(?:Apple )?(.+)`),
	}
})

// maliCodeNames are what drivers older than the GPU call it.
var maliCodeNames = map[string]string{"LODX": "G610", "TODX": "G710"}

// maliGenerations holds whole model numbers, since a G725 has nothing to do with a G72.
var maliGenerations = map[string][]string{
	"Bifrost": {"G31", "G51", "G52", "G71", "G72", "G76"},
	"Valhall": {"G57", "G68", "G77", "G78", "G78AE", "G310", "G510", "G610", "G615", "G710", "G715"},
	"5th Gen": {"G620", "G625", "G720", "G725", "G925"},
}

// identify fills in Vendor, Family, Model and Generation from Name, DeviceVersion, Kind and the driver's vendor string.
func (i *Info) identify(vendor string) {
	i.Vendor, i.Model = vendor, i.Name
	rule, known := ruleFor(i.Name, vendor)
	if !known {
		return
	}
	i.Vendor = rule.vendor
	if i.Kind == CPU {
		return
	}
	i.Family, i.Model = rule.family, ""
	for _, text := range []string{i.Name, i.DeviceVersion} {
		if match := rule.model.FindStringSubmatch(text); match != nil && i.Model == "" {
			i.Model = match[1]
		}
	}
	switch i.Family {
	case Mali:
		i.Model = cmp.Or(maliCodeNames[i.Model], i.Model)
		i.Generation = maliGeneration(i.Model)
	case Adreno:
		if number, err := strconv.Atoi(strings.TrimRight(i.Model, "L")); err == nil {
			i.Generation = strconv.Itoa(number/100) + "xx"
		}
	}
}

func ruleFor(texts ...string) (familyRule, bool) {
	for _, text := range texts {
		for _, rule := range familyRules() {
			if rule.pattern.MatchString(text) {
				return rule, true
			}
		}
	}
	return familyRule{}, false
}

func maliGeneration(model string) string {
	if len(model) == 4 && model[0] == 'T' && model[1] >= '6' && model[1] <= '8' {
		return "Midgard"
	}
	for generation, models := range maliGenerations {
		if slices.Contains(models, model) {
			return generation
		}
	}
	return ""
}

// softwareRenderers present the processor as a GPU, through clvk, Mesa or Direct3D.
var softwareRenderers = []string{"llvmpipe", "lavapipe", "softpipe", "swiftshader", "basic render driver", "oclgrind"}

// kindOf tests for a CPU first, because a simulator claims every type at once.
func kindOf(types uint64, name string) Kind {
	const cpuBit, gpuBit = 1 << 1, 1 << 2
	switch {
	case types&cpuBit != 0 || mentions(name, softwareRenderers...):
		return CPU
	case types&gpuBit != 0:
		return GPU
	}
	return Accelerator
}

// mentions says whether text holds any of the lower-case words, in any case.
func mentions(text string, words ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// parseVersion reads "OpenCL 2.0 ..." and "OpenCL C 1.2 ...".
func parseVersion(text string) Version {
	var version Version
	if version.UnmarshalText([]byte(strings.TrimPrefix(strings.TrimPrefix(text, "OpenCL "), "C "))) != nil {
		return Version{}
	}
	return version
}
