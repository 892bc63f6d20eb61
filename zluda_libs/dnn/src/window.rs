//! How a filter, or the window of a pooling, slides over an image.

use libs_core::{Argument, Kind, Result, Words, require};

/// Each list has an element for each spatial axis.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sliding {
    pub before: Vec<i64>,
    pub after: Vec<i64>,
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
}

impl Sliding {
    pub fn new(
        before: Vec<i64>,
        after: Vec<i64>,
        strides: Vec<i64>,
        dilations: Vec<i64>,
    ) -> Result<Self> {
        require!((1..=3).contains(&before.len()), Kind::NotSupported);
        require!([&after, &strides, &dilations].iter().all(|it| it.len() == before.len()));
        require!(
            before.iter().chain(&after).all(|padding| (0..=i32::MAX.into()).contains(padding))
        );
        require!(strides.iter().chain(&dilations).all(|step| (1..=i32::MAX.into()).contains(step)));
        Ok(Self { before, after, strides, dilations })
    }

    /// The sizes of the result, from all of the input's and the window's spatial ones.
    pub fn result(&self, input: &[i64], channels: i64, window: &[i64]) -> Result<Vec<i64>> {
        require!(input.len() == self.before.len() + 2 && window.len() == self.before.len());
        let mut sizes = vec![input[0], channels];
        for (axis, size) in window.iter().enumerate() {
            let padded = input[axis + 2] + self.before[axis] + self.after[axis];
            let reach = (size - 1).saturating_mul(self.dilations[axis]);
            require!(reach < padded);
            sizes.push((padded - 1 - reach) / self.strides[axis] + 1);
        }
        Ok(sizes)
    }

    pub fn window(&self, size: &[i64]) -> Window {
        let three = |numbers: &[i64], filler| {
            let mut axes = [filler; 3];
            axes[3 - numbers.len()..].copy_from_slice(numbers);
            axes
        };
        Window {
            size: three(size, 1),
            padding: three(&self.before, 0),
            stride: three(&self.strides, 1),
            dilation: three(&self.dilations, 1),
        }
    }
}

/// As `view.cl` has it.
#[derive(Clone, Copy)]
pub struct Window {
    pub size: [i64; 3],
    padding: [i64; 3],
    pub stride: [i64; 3],
    dilation: [i64; 3],
}

impl Window {
    /// Its elements lie in the opposite order.
    pub fn flipped(self) -> Self {
        let padding = std::array::from_fn(|axis| {
            self.padding[axis] - (self.size[axis] - 1) * self.dilation[axis]
        });
        Self { padding, dilation: self.dilation.map(|it| -it), ..self }
    }

    pub fn taps(&self) -> i64 {
        self.size.iter().product()
    }
}

impl Argument for Window {
    fn write(&self, words: &mut Words) {
        words.add(&[&self.size, &self.padding, &self.stride, &self.dilation]);
    }
}
