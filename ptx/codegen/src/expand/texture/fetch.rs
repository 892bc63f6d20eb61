//! The ways to read a texture: `tex` with float or integer coordinates, and `tld4`.

use ptx_ir::abi::texture::{descriptor, kind};
use ptx_ir::{Geometry, Type, Value};

use super::axis::{Axis, Span, Tap};
use super::blend::{self, Sum};
use super::cube::Face;
use super::texel::Image;
use super::{Colour, Detail, Texture, clamp_index};

pub(super) struct Position {
    pub(super) geometry: Geometry,
    pub(super) coordinates: Vec<Value>,
    pub(super) layer: Option<Value>,
    /// In texels, for each axis or for none.
    pub(super) offsets: Vec<Value>,
}

/// A position within one level.
struct Site<'a> {
    texture: &'a Texture<'a>,
    position: &'a Position,
    image: Image,
    face: Option<Face<'a>>,
    /// For a cube, those on the face.
    coordinates: Vec<Value>,
}

impl<'a> Site<'a> {
    fn new(texture: &'a Texture, position: &'a Position, level: Value) -> Self {
        let face = texture.face(position);
        let coordinates = match &face {
            Some(face) => face.project(triple(&position.coordinates)).into(),
            None => position.coordinates.clone(),
        };
        let image = texture.image(level, position.geometry != Geometry::Volume);
        Self { texture, position, image, face, coordinates }
    }

    fn axis(&self, axis: usize) -> Axis<'a> {
        let offset = self.position.offsets.get(axis).copied();
        Axis::new(self.texture, axis, self.image.sizes[axis], offset)
    }

    /// The slice that holds a face of the position's layer.
    fn slice(&self, face: Option<Value>) -> Tap {
        let b = self.texture.b;
        let last = b.sub(self.texture.word(descriptor::LAYERS), 1);
        let layer = self.position.layer.map_or(b.u32(0), |layer| b.min_unsigned(layer, last));
        let slice = face.map_or(layer, |face| b.add(b.mul(layer, 6), face));
        // A texture of another geometry has fewer slices.
        let is_first = b.as_constant(slice) == Some(0);
        Tap::at(b, if is_first { slice } else { clamp_index(b, slice, self.image.sizes[2]) })
    }

    fn own_slice(&self) -> Tap {
        self.slice(self.face.as_ref().map(Face::number))
    }

    fn nearest(&self) -> Colour {
        let b = self.texture.b;
        let mut taps = [Tap::at(b, b.u32(0)), Tap::at(b, b.u32(0)), self.own_slice()];
        for (axis, &coordinate) in self.coordinates.iter().enumerate() {
            taps[axis] = self.axis(axis).nearest(coordinate);
        }
        self.texture.texel(&self.image, taps)
    }

    fn span(&self, axis: usize, blends: Value) -> Span {
        let b = self.texture.b;
        match self.coordinates.get(axis) {
            Some(&coordinate) => self.axis(axis).span(coordinate, blends),
            None => {
                self.axis(axis).across_line(b.and(blends, b.bool(self.position.layer.is_none())))
            }
        }
    }

    /// Four neighbours in one slice, with x running faster.
    fn quad(&self, [x, y]: &[Span; 2], slice: Tap) -> [Colour; 4] {
        let b = self.texture.b;
        [0, 1, 2, 3].map(|corner| {
            let mut taps = [x.taps[corner % 2], y.taps[corner / 2], slice];
            if let Some(face) = &self.face {
                let [x, y, face] = face.fold_over([taps[0], taps[1]], self.image.sizes[0]);
                let y = clamp_index(b, y, self.image.sizes[1]);
                for (tap, index) in taps.iter_mut().zip([x, y, self.slice(Some(face)).index]) {
                    tap.index = b.select(self.texture.has(kind::SEAMLESS), index, tap.index);
                }
            }
            self.texture.texel(&self.image, taps)
        })
    }

    /// Adds this level's texels, which share the weight among them.
    fn blend_into(&self, sums: &[Sum; 4], weight: Value) {
        let (b, blends) = (self.texture.b, self.texture.has(kind::BLENDS_TEXELS));
        let spans = [0, 1].map(|axis| self.span(axis, blends));
        let add_slice = |slice, weight| {
            let weights = blend::weights(b, weight, [spans[0].share, spans[1].share]);
            let texels = self.quad(&spans, slice);
            for (channel, sum) in sums.iter().enumerate() {
                sum.add(std::array::from_fn(|corner| (weights[corner], texels[corner][channel])));
            }
        };
        if self.position.geometry != Geometry::Volume {
            return add_slice(self.own_slice(), weight);
        }
        let Span { taps: [front, back], share } = self.span(2, blends);
        let behind = blend::part(b, weight, share);
        add_slice(front, b.sub(weight, behind));
        add_slice(back, behind);
    }
}

fn triple(values: &[Value]) -> [Value; 3] {
    [values[0], values[1], values[2]]
}

impl<'a> Texture<'a> {
    fn face(&self, position: &Position) -> Option<Face<'a>> {
        let is_cube = position.geometry == Geometry::Cube;
        is_cube.then(|| Face::towards(self.b, triple(&position.coordinates)))
    }

    fn decode_all(&self, texel: Colour) -> Colour {
        [0, 1, 2, 3].map(|channel| self.decode(channel, texel[channel as usize]))
    }

    pub(super) fn sample(&self, position: &Position, mut detail: Detail) -> Colour {
        let b = self.b;
        if let (Some(face), Detail::Gradients(gradients)) = (self.face(position), &mut detail) {
            for gradient in gradients {
                *gradient =
                    face.project_change(triple(&position.coordinates), triple(gradient)).into();
            }
        }
        let level = self.level(&detail);
        let results = [(); 4].map(|()| b.variable(Type::I32));
        let give =
            |colour: Colour| results.iter().zip(colour).for_each(|(&to, it)| b.write(to, it));
        let nearest = || Site::new(self, position, b.shr_unsigned(level, 8)).nearest();
        b.if_else(
            b.or(self.has(kind::BLENDS_TEXELS), self.has(kind::BLENDS_LEVELS)),
            || give(self.blend(position, level)),
            || give(self.decode_all(nearest())),
        );
        results.map(|result| b.read(result))
    }

    /// The level is in 256ths.
    fn blend(&self, position: &Position, level: Value) -> Colour {
        let b = self.b;
        let sums = [0, 1, 2, 3].map(|channel| Sum::new(self, channel));
        let coarser = b.and(level, 255);
        let is_coarser = b.variable_with(b.bool(false));
        b.repeat_while(|| {
            let second = b.and(self.has(kind::BLENDS_LEVELS), b.read(is_coarser));
            let number = b.add(b.shr_unsigned(level, 8), b.bool_to_int(second, Type::I32));
            let weight = b.select(second, coarser, b.sub(b.u32(256), coarser));
            Site::new(self, position, number).blend_into(&sums, weight);
            b.write(is_coarser, b.bool(true));
            b.and(b.ne(coarser, 0), b.not(second))
        });
        sums.map(|sum| sum.result())
    }

    /// One channel of the four texels that would be blended, anticlockwise from the lower left.
    pub(super) fn gather(&self, position: &Position, channel: u32) -> Colour {
        let site = Site::new(self, position, self.b.u32(0));
        let quad =
            site.quad(&[0, 1].map(|axis| site.span(axis, self.b.bool(true))), site.own_slice());
        [2, 3, 1, 0].map(|corner: usize| self.decode(channel, quad[corner][channel as usize]))
    }

    /// The texel at integer coordinates, or zeros if there is none. With a level, the coordinates
    /// are clamped instead.
    pub(super) fn fetch(&self, position: &Position, level: Option<Value>) -> Colour {
        let b = self.b;
        let number = level.unwrap_or_else(|| b.u32(0));
        let mut exists = b.and(
            b.le_unsigned(number, self.word(descriptor::LAST_LEVEL)),
            b.ne(self.word(descriptor::SIZES), 0),
        );
        let image = self.image(b.select(exists, number, 0), position.geometry != Geometry::Volume);
        let mut taps = [Tap::at(b, b.u32(0)); 3];
        let coordinates = position.coordinates.iter().copied().enumerate();
        for (axis, wanted) in coordinates.chain(position.layer.map(|layer| (2, layer))) {
            let wanted = position.offsets.get(axis).map_or(wanted, |&offset| b.add(wanted, offset));
            taps[axis] = Tap::at(b, clamp_index(b, wanted, image.sizes[axis]));
            if level.is_none() {
                exists = b.and(exists, b.lt_unsigned(wanted, image.sizes[axis]));
            }
        }
        self.decode_all(self.texel(&image, taps)).map(|channel| b.select(exists, channel, 0))
    }
}
