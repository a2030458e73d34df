package opencl

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
)

func identified(name, version, vendor string) string {
	info := Info{Name: name, DeviceVersion: version, Kind: GPU}
	info.identify(vendor)
	return fmt.Sprintf("%s/%s/%s/%s", info.Vendor, info.Family, info.Model, info.Generation)
}

func TestPhonesAreIdentified(t *testing.T) {
	type phone struct {
		Vendor   string `json:"vendor"`
		Name     string `json:"device_name"`
		Version  string `json:"device_version"`
		CVersion string `json:"opencl_c_version"`
	}
	var phones struct {
		Devices []phone `json:"devices"`
		Extra   []phone `json:"extra_names_for_parser_tests"`
	}
	check(t, json.Unmarshal(must(os.ReadFile(testenv.Shared(t, "phones.json")))(t), &phones))
	var got []string
	for _, p := range append(phones.Devices, phones.Extra...) {
		got = append(got, fmt.Sprint(identified(p.Name, p.Version, p.Vendor), " ", parseVersion(p.Version), " ",
			parseVersion(p.CVersion)))
	}
	equal(t, got, []string{
		"Arm/Mali/T860/Midgard 1.2 0.0",
		"Arm/Mali/G52/Bifrost 2.0 2.0",
		"Arm/Mali/G610/Valhall 2.1 2.0",
		"Qualcomm/Adreno/304/3xx 1.1 1.1",
		"Qualcomm/Adreno/650/6xx 2.0 2.0",
		"Qualcomm/Adreno/750/7xx 3.0 3.0",
		"Imagination/PowerVR/GE8320/ 1.2 1.2",
		"Imagination/PowerVR/BXM-8-256/ 3.0 3.0",
		"Arm/Mali/T628/Midgard 1.2 0.0",
		"Arm/Mali/G71/Bifrost 2.0 0.0",
		"Arm/Mali/G610/Valhall 3.0 0.0",
		"Qualcomm/Adreno/505/5xx 2.0 0.0",
		"Imagination/PowerVR/BXE-4-32/ 0.0 1.2",
		"Qualcomm/Adreno/630/6xx 3.0 1.2",
	})
}

func TestOtherDevicesAreIdentified(t *testing.T) {
	for _, c := range [][3]string{
		{"Mali-G72", "ARM", "Arm/Mali/G72/Bifrost"},
		{"Mali-G725 MC7 r0p0", "ARM", "Arm/Mali/G725/5th Gen"},
		{"Mali-G715-Immortalis MC11", "ARM", "Arm/Mali/G715/Valhall"},
		{"Mali-G1-Ultra MC12", "ARM", "Arm/Mali/G1-Ultra/"},
		{"Mali-G999", "ARM", "Arm/Mali/G999/"},
		{"QUALCOMM Adreno(TM) 642L", "QUALCOMM", "Qualcomm/Adreno/642L/6xx"},
		{"Qualcomm(R) Adreno(TM) X1-85 GPU", "QUALCOMM", "Qualcomm/Adreno/X1-85/"},
		{"QUALCOMM Adreno(TM)", "QUALCOMM", "Qualcomm/Adreno//"},
		{"PowerVR Rogue GE8300", "", "Imagination/PowerVR/GE8300/"},
		{"NVIDIA H100 80GB HBM3", "NVIDIA Corporation", "NVIDIA/NVIDIA/H100 80GB HBM3/"},
		{"Tesla T4", "NVIDIA Corporation", "NVIDIA/NVIDIA/Tesla T4/"},
		{"gfx90a:sramecc+:xnack-", "Advanced Micro Devices, Inc.", "AMD/AMD/gfx90a/"},
		{"Ellesmere", "Advanced Micro Devices, Inc.", "AMD/AMD/Ellesmere/"},
		{"Intel(R) UHD Graphics 630", "Intel(R) Corporation", "Intel/Intel/UHD Graphics 630/"},
		{"Apple M2 Pro", "Apple", "Apple/Apple/M2 Pro/"},
		{"V3D 7.1", "Broadcom", "Broadcom//V3D 7.1/"},
	} {
		equal(t, identified(c[0], "", c[1]), c[2])
	}
}
