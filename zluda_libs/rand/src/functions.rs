//! The entry points.

use std::sync::{LazyLock, OnceLock};

use libs_core::{Binding, Error, Handles, Out, Pointer, Result, Stream, require, version};

use crate::distribution::Distribution;
use crate::generator::{Engine, Generator};
use crate::pseudo::{Algorithm, Pseudo};
use crate::quasi::{self, MAX_DIMENSIONS, Sobol};
use crate::scramble;
use crate::types::*;

const MAX_POISSON_MEAN: f64 = 400_000.0;

static GENERATORS: Handles<Generator> = Handles::new();

fn with(handle: curandGenerator_t, work: impl FnOnce(&mut Generator) -> Result) -> Result {
    let generator = GENERATORS
        .get(handle.addr())
        .map_err(|error| Error { message: "there is no such generator".into(), ..error })?;
    work(&mut generator.lock())
}

/// The next call starts from new states, at the same position.
fn configure(handle: curandGenerator_t, change: impl FnOnce(&mut Engine) -> Result) -> Result {
    with(handle, |generator| {
        change(&mut generator.engine)?;
        generator.is_ready = false;
        Ok(())
    })
}

fn wrong_kind() -> Error {
    Error::unsupported("this kind of generator has no such setting")
}

fn create(handle: Out<curandGenerator_t>, kind: u32, is_on_host: bool) -> Result {
    let pseudo = |algorithm| {
        Engine::Pseudo(Pseudo { algorithm, seed: 0, ordering: CURAND_ORDERING_PSEUDO_DEFAULT })
    };
    let sobol =
        |is_wide, is_scrambled| Engine::Quasi(Sobol { is_wide, is_scrambled, dimensions: 1 });
    let engine = match kind {
        CURAND_RNG_PSEUDO_DEFAULT | CURAND_RNG_PSEUDO_XORWOW => pseudo(Algorithm::Xorwow),
        CURAND_RNG_PSEUDO_MRG32K3A => pseudo(Algorithm::Mrg32k3a),
        CURAND_RNG_PSEUDO_PHILOX4_32_10 => pseudo(Algorithm::Philox),
        CURAND_RNG_QUASI_DEFAULT | CURAND_RNG_QUASI_SOBOL32 => sobol(false, false),
        CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 => sobol(false, true),
        CURAND_RNG_QUASI_SOBOL64 => sobol(true, false),
        CURAND_RNG_QUASI_SCRAMBLED_SOBOL64 => sobol(true, true),
        _ => {
            let problem =
                format!("generator {kind} is not one of XORWOW, MRG32k3a, Philox and Sobol");
            return Err(Error::unsupported(problem));
        }
    };
    let (binding, table, thresholds) = (Binding::new()?, Default::default(), Default::default());
    handle.set(GENERATORS.insert(Generator {
        engine,
        binding,
        is_on_host,
        position: 0,
        table,
        is_ready: false,
        thresholds,
    }))
}

pub fn curandCreateGenerator(handle: Out<curandGenerator_t>, kind: u32) -> Result {
    create(handle, kind, false)
}

pub fn curandCreateGeneratorHost(handle: Out<curandGenerator_t>, kind: u32) -> Result {
    create(handle, kind, true)
}

pub fn curandDestroyGenerator(handle: curandGenerator_t) -> Result {
    GENERATORS.remove(handle.addr())
}

pub fn curandSetStream(handle: curandGenerator_t, stream: Stream) -> Result {
    with(handle, |generator| {
        generator.binding.stream = stream;
        Ok(())
    })
}

pub fn curandSetPseudoRandomGeneratorSeed(handle: curandGenerator_t, seed: u64) -> Result {
    configure(handle, |engine| {
        let Engine::Pseudo(pseudo) = engine else { return Err(wrong_kind()) };
        pseudo.seed = seed;
        Ok(())
    })
}

pub fn curandSetGeneratorOffset(handle: curandGenerator_t, offset: u64) -> Result {
    with(handle, |generator| {
        generator.position = offset;
        generator.is_ready &= matches!(generator.engine, Engine::Quasi(_));
        Ok(())
    })
}

pub fn curandSetGeneratorOrdering(handle: curandGenerator_t, ordering: u32) -> Result {
    configure(handle, |engine| {
        let Engine::Pseudo(pseudo) = engine else {
            require!(ordering == CURAND_ORDERING_QUASI_DEFAULT);
            return Ok(());
        };
        require!(
            (CURAND_ORDERING_PSEUDO_BEST..=CURAND_ORDERING_PSEUDO_DYNAMIC).contains(&ordering)
        );
        require!(
            ordering != CURAND_ORDERING_PSEUDO_SEEDED || pseudo.algorithm == Algorithm::Xorwow
        );
        pseudo.ordering = ordering;
        Ok(())
    })
}

pub fn curandSetQuasiRandomGeneratorDimensions(
    handle: curandGenerator_t,
    dimensions: u32,
) -> Result {
    configure(handle, |engine| {
        let Engine::Quasi(sobol) = engine else { return Err(wrong_kind()) };
        require!((1..=MAX_DIMENSIONS).contains(&(dimensions as usize)));
        sobol.dimensions = dimensions as usize;
        Ok(())
    })
}

pub fn curandGenerateSeeds(handle: curandGenerator_t) -> Result {
    with(handle, Generator::prepare)
}

pub fn curandGenerate(handle: curandGenerator_t, output: Pointer, count: i64) -> Result {
    with(handle, |it| it.generate(Distribution::Bits, output, count))
}

pub fn curandGenerateUniform(handle: curandGenerator_t, output: Pointer, count: i64) -> Result {
    with(handle, |it| it.generate(Distribution::Uniform, output, count))
}

pub fn curandGenerateNormalDouble(
    handle: curandGenerator_t,
    output: Pointer,
    count: i64,
    mean: f64,
    deviation: f64,
) -> Result {
    with(handle, |it| it.generate(Distribution::Normal(mean, deviation), output, count))
}

pub fn curandGenerateLogNormalDouble(
    handle: curandGenerator_t,
    output: Pointer,
    count: i64,
    mean: f64,
    deviation: f64,
) -> Result {
    with(handle, |it| it.generate(Distribution::LogNormal(mean, deviation), output, count))
}

pub fn curandGeneratePoisson(
    handle: curandGenerator_t,
    output: Pointer,
    count: i64,
    mean: f64,
) -> Result {
    with(handle, |it| {
        require!(mean > 0.0 && mean <= MAX_POISSON_MEAN);
        it.generate(Distribution::Poisson(mean), output, count)
    })
}

pub use self::{
    curandGenerate as curandGenerateLongLong,
    curandGenerateLogNormalDouble as curandGenerateLogNormal,
    curandGenerateNormalDouble as curandGenerateNormal,
    curandGenerateUniform as curandGenerateUniformDouble,
};

fn upper_half(word: u64) -> u32 {
    (word >> 32) as u32
}

pub fn curandGetDirectionVectors32(vectors: Out<*mut [u32; 32]>, set: u32) -> Result {
    static TABLES: [OnceLock<Vec<[u32; 32]>>; 2] = [const { OnceLock::new() }; 2];
    let is_scrambled = set == CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6;
    require!(is_scrambled || set == CURAND_DIRECTION_VECTORS_32_JOEKUO6);
    let table = TABLES[usize::from(is_scrambled)].get_or_init(|| {
        let narrow = |wide: [u64; 64]| std::array::from_fn(|bit| upper_half(wide[bit]));
        quasi::direction_vectors(MAX_DIMENSIONS, is_scrambled).into_iter().map(narrow).collect()
    });
    vectors.set(table.as_ptr().cast_mut())
}

pub fn curandGetDirectionVectors64(vectors: Out<*mut [u64; 64]>, set: u32) -> Result {
    static TABLES: [OnceLock<Vec<[u64; 64]>>; 2] = [const { OnceLock::new() }; 2];
    let is_scrambled = set == CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6;
    require!(is_scrambled || set == CURAND_DIRECTION_VECTORS_64_JOEKUO6);
    let table = TABLES[usize::from(is_scrambled)]
        .get_or_init(|| quasi::direction_vectors(MAX_DIMENSIONS, is_scrambled));
    vectors.set(table.as_ptr().cast_mut())
}

static SCRAMBLE_CONSTANTS: LazyLock<Vec<u64>> = LazyLock::new(|| {
    scramble::warn_of_difference();
    (0..MAX_DIMENSIONS).map(scramble::constant).collect()
});

pub fn curandGetScrambleConstants32(constants: Out<*mut u32>) -> Result {
    static NARROW: LazyLock<Vec<u32>> =
        LazyLock::new(|| SCRAMBLE_CONSTANTS.iter().copied().map(upper_half).collect());
    constants.set(NARROW.as_ptr().cast_mut())
}

pub fn curandGetScrambleConstants64(constants: Out<*mut u64>) -> Result {
    constants.set(SCRAMBLE_CONSTANTS.as_ptr().cast_mut())
}

pub fn curandGetVersion(version: Out<i32>) -> Result {
    version.set(CURAND_VERSION as i32)
}

pub fn curandGetProperty(which: u32, value: Out<i32>) -> Result {
    value.set(version::property([CURAND_VER_MAJOR, CURAND_VER_MINOR, CURAND_VER_PATCH], which)?)
}
