package picture

import (
	"bytes"
	"encoding/binary"

	"github.com/anylane/anylane/cmd/anylane/internal/picture/heif"
)

// A Profile says which colours an image's values stand for. The zero value means sRGB.
type Profile struct {
	icc       []byte            // the file's own, or made from another description; nil for sRGB
	pngChunks map[string][]byte // what a PNG file says besides iCCP, by the name of the chunk
	fromGamma bool              // icc only repeats the chunks gAMA and cHRM, which PNG readers know
}

// An ICC profile describes one of these colour models.
const modelRGB, modelGrey, modelCMYK = "RGB ", "GRAY", "CMYK"

func (p Profile) model() string {
	if p.icc == nil {
		return ""
	}
	return string(p.icc[16:20])
}

// IsRGB reports whether the profile is for colour, and is more than the default.
func (p Profile) IsRGB() bool { return p.model() == modelRGB }

// ProfileOf returns the profile of the pixels that Read gives for a file.
func ProfileOf(data []byte) Profile {
	p := embeddedProfile(data)
	if p.model() == modelCMYK { // Read has converted those
		return Profile{}
	}
	return p
}

func embeddedProfile(data []byte) Profile {
	starts := func(mark string) bool { return bytes.HasPrefix(data, []byte(mark)) }
	switch {
	case starts(jpegStart):
		return iccProfile(jpegICC(data))
	case starts(pngSignature):
		return pngProfile(colourChunksOf(data))
	case starts("RIFF"):
		return iccProfile(webpICC(data))
	case isTIFF(data):
		return iccProfile(tiffICC(data))
	case starts("BM"):
		return iccProfile(bmpICC(data))
	case heif.Is(data):
		return heifProfile(data)
	}
	return Profile{}
}

// iccProfile passes over what is not a whole profile, as viewers do.
func iccProfile(icc []byte) Profile {
	if len(icc) < iccHeaderBytes+4 || string(icc[36:40]) != "acsp" {
		return Profile{}
	}
	size := uint64(binary.BigEndian.Uint32(icc))
	if size < iccHeaderBytes+4 || size > uint64(min(len(icc), maxProfileBytes)) {
		return Profile{}
	}
	p := Profile{icc: bytes.Clone(icc[:size])}
	if model := p.model(); model != modelRGB && model != modelGrey && model != modelCMYK {
		return Profile{}
	}
	return p
}

// pngProfile follows PNG's order of precedence, except that iCCP beside cICP is taken as its author's translation of it.
func pngProfile(chunks map[string][]byte) Profile {
	p := iccProfile(unpackICCP(chunks["iCCP"]))
	delete(chunks, "iCCP")

	switch cicp := chunks["cICP"]; {
	case p.icc != nil:
		delete(chunks, "sRGB") // which may not stand beside iCCP
	case len(cicp) == 4:
		p.icc = codePointICC(int(cicp[0]), int(cicp[1]))
		delete(chunks, "sRGB")
	case chunks["sRGB"] == nil:
		p.icc, p.fromGamma = gammaICC(chunks["gAMA"], chunks["cHRM"]), true
	}
	p.pngChunks = chunks
	return p
}

func heifProfile(data []byte) Profile {
	file, err := heif.Parse(bytes.NewReader(data))
	if err != nil {
		return Profile{}
	}
	if p := iccProfile(file.ICC); p.icc != nil {
		return p
	}

	p := Profile{icc: codePointICC(file.Primaries, file.Transfer)}
	if isHDR := file.Transfer == transferPQ || file.Transfer == transferHLG; isHDR && p.icc != nil {
		const rgb, fullRange = 0, 1
		p.pngChunks = map[string][]byte{"cICP": {byte(file.Primaries), byte(file.Transfer), rgb, fullRange}}
	}
	return p
}
