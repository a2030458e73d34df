package opencl

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// String lays the report out for a terminal.
func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "System: %s/%s\n", r.OS, r.Architecture)
	if r.Root != "" {
		fmt.Fprintf(&text, "Copy: %s (nothing was loaded)\nArchitecture: %s\n", r.Root, r.ArchitectureSource)
	}
	r.writeCandidates(&text)
	r.writeDevices(&text)
	if r.App != nil {
		fmt.Fprintf(&text, "\nApps\n%s\n  Lines for the <application> element of AndroidManifest.xml:\n    %s\n",
			paragraph("  ", r.App.Explanation), strings.Join(r.App.Manifest, "\n    "))
	}
	fmt.Fprintf(&text, "\nResult\n%s\n", paragraph("  ", r.Summary))
	remedies := []string{r.Remedy}
	for _, c := range r.Candidates {
		if !slices.Contains(remedies, c.Remedy) {
			remedies = append(remedies, c.Remedy)
		}
	}
	if remedies = slices.DeleteFunc(remedies, func(remedy string) bool { return remedy == "" }); len(remedies) > 0 {
		text.WriteString("\nWhat to do\n")
	}
	for _, remedy := range remedies {
		fmt.Fprintf(&text, "  - %s\n", strings.TrimSpace(paragraph("    ", remedy)))
	}
	return text.String()
}

func (r *Report) writeCandidates(w io.Writer) {
	if len(r.Candidates) == 0 {
		return
	}
	fmt.Fprint(w, "\nLibraries\n")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, c := range r.Candidates {
		fate := string(c.Fate)
		if c.Detail != "" {
			fate += ": " + c.Detail
		}
		if c.Path != "" && c.Path != c.Name {
			fate += " [" + c.Path + "]"
		}
		fmt.Fprintf(table, "  %s\t%s\n", c.Name, fate)
	}
	_ = table.Flush()
}

func (r *Report) writeDevices(w io.Writer) {
	if len(r.Devices) > 0 {
		fmt.Fprint(w, "\nDevices\n")
	}
	for _, d := range r.Devices {
		fmt.Fprintf(w, "  %d  %s: %s, OpenCL %v, %s\n", d.Index, d.Name, d.Kind, d.Version, d.Platform)
		switch {
		case !d.RanKernel:
			fmt.Fprintf(w, "     could not run a kernel: %s\n", strings.ReplaceAll(d.Error, "\n", "\n     "))
		case d.Lanes.Size > 0:
			fmt.Fprintf(w, "     ran a kernel; %d lanes (%s)\n", d.Lanes.Size, d.Lanes.Source)
		default:
			fmt.Fprint(w, "     ran a kernel\n")
		}
	}
}

// paragraph breaks text into indented lines.
func paragraph(indent, text string) string {
	const columns = 100
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= columns {
			lines[last] += " " + word
		} else {
			lines = append(lines, indent+word)
		}
	}
	return strings.Join(lines, "\n")
}
