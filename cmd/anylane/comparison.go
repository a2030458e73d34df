package main

import (
	"image"
	"image/color"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
)

// comparison lays out four labelled panels: the input, and one detail of the original and of each way back to it. The
// detail is magnified without smoothing.
func comparison(small, original, bicubic, network *image.RGBA) (image.Image, error) {
	const margin, caption, textSize = 12, 34, 20 // pixels
	detail := image.Rect(305, 232, 425, 312)     // the spoon; a fifth of each side
	panels := []struct {
		label string
		image image.Image
	}{
		{"Input, " + describeSize(small), small},
		{"Original, the detail 5 times as large", original.SubImage(detail)},
		{"Bicubic, " + formatPSNR(bicubic, original), bicubic.SubImage(detail)},
		{"anylane, " + formatPSNR(network, original), network.SubImage(detail)},
	}

	typeface, err := opentype.Parse(goregular.TTF)
	if err != nil {
		return nil, err
	}
	face, err := opentype.NewFace(typeface, &opentype.FaceOptions{Size: textSize, DPI: 72})
	if err != nil {
		return nil, err
	}

	cell := original.Rect.Size().Add(image.Pt(margin, caption))
	sheet := image.NewRGBA(image.Rectangle{Max: cell.Mul(2).Add(image.Pt(margin, margin))})
	draw.Draw(sheet, sheet.Rect, image.White, image.Point{}, draw.Src)
	pen := font.Drawer{Dst: sheet, Src: image.Black, Face: face}
	for i, panel := range panels {
		corner := image.Pt(margin+i%2*cell.X, caption+i/2*cell.Y)
		draw.NearestNeighbor.Scale(sheet, original.Rect.Add(corner), panel.image, panel.image.Bounds(), draw.Src, nil)
		pen.Dot = fixed.P(corner.X, corner.Y-(caption-textSize)/2)
		pen.DrawString(panel.label)
	}
	outline(sheet, detail.Add(image.Pt(margin, caption)))
	return sheet, nil
}

func outline(sheet *image.RGBA, box image.Rectangle) {
	outer := box.Inset(-2)
	for y := outer.Min.Y; y < outer.Max.Y; y++ {
		for x := outer.Min.X; x < outer.Max.X; x++ {
			if !image.Pt(x, y).In(box) {
				sheet.Set(x, y, color.White)
			}
		}
	}
}
