//! `D = epilogue(alpha op(A) op(B) + beta op(C))`.
//!
//! A bias and an activation are part of the product's kernel. The rarer epilogues are a second kernel.

use libs_core::{
    Address, Binding, Error, Kernel, Kind, Pointer, Queue, Result, Scalar, Source, Stream, Type,
    div_ceil, require,
};
use libs_linalg::elementwise;
use libs_linalg::{Activation, MATRIX_HEADER, Matrix, Operation, Output, Product, Triangle};

use super::descriptors::Descriptor;
use super::layout::{Layout, LayoutDescriptor};
use super::types::*;
use crate::handle::HANDLES;
use crate::precision::factor_type;

static EPILOGUE: Source =
    Source { name: "lt_epilogue", parts: &[MATRIX_HEADER, include_str!("epilogue.cl")] };

/// The bits of an epilogue's number that no constant names alone.
const RELU_GRADIENT: u32 = 8;
const BIAS_GRADIENT: u32 = 16;
const GELU_GRADIENT: u32 = 64;
const AUXILIARY: u32 = 128;

pub type MatmulDescriptor = Descriptor<cublasLtMatmulDescOpaque_t>;

/// Gives the type of the sums. Beyond cuBLAS's types, integer sums may be scaled and rounded to bytes.
pub fn check_types(compute: u32, scale: Type, [a, b, c, d]: [Type; 4]) -> Result<Type> {
    let is_quantised = d == Type::I8 && scale == Type::F32;
    let factor = factor_type(compute, [a, b, if is_quantised { Type::I32 } else { d }])?;
    require!(c == d && (scale == factor || is_quantised), Kind::NotSupported);
    Ok(factor.widened())
}

pub struct Matmul<'a> {
    descriptor: &'a MatmulDescriptor,
    layouts: [Layout; 4],
    operations: [Operation; 3],
    scale: Type,
    compute: Type,
    mode: u32,
    epilogue: u32,
    triangle: Option<Triangle>,
}

impl<'a> Matmul<'a> {
    pub fn of(
        descriptor: &'a MatmulDescriptor,
        operands: [(LayoutDescriptor, Address); 4],
    ) -> Result<Self> {
        let [a, b, c, d] = operands.map(|(layout, address)| Layout::of(&layout, address));
        let layouts @ [a, b, c, d] = [a?, b?, c?, d?];
        let operations = [
            descriptor.parse(CUBLASLT_MATMUL_DESC_TRANSA)?,
            descriptor.parse(CUBLASLT_MATMUL_DESC_TRANSB)?,
            descriptor.parse(CUBLASLT_MATMUL_DESC_TRANSC)?,
        ];
        let ([m, k], [depth, n]) = (a.shape_after(operations[0]), b.shape_after(operations[1]));
        require!(
            k == depth
                && c.shape_after(operations[2]) == [m, n]
                && d.shape_after(Operation::None) == [m, n]
        );
        require!(layouts.iter().all(|it| it.count == d.count));
        let number = |attribute| descriptor.get(attribute).map(|it| it as u32);
        let scale = descriptor.parse(CUBLASLT_MATMUL_DESC_SCALE_TYPE)?;
        let compute = check_types(
            number(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)?,
            scale,
            layouts.map(|it| it.matrix.ty()),
        )?;
        let (mode, epilogue) =
            (number(CUBLASLT_MATMUL_DESC_POINTER_MODE)?, number(CUBLASLT_MATMUL_DESC_EPILOGUE)?);
        require!(mode <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
        let matmul = Self {
            descriptor,
            layouts,
            operations,
            scale,
            compute,
            mode,
            epilogue,
            triangle: number(CUBLASLT_MATMUL_DESC_FILL_MODE)?.try_into().ok(),
        };
        matmul.check_epilogue()?;
        Ok(matmul)
    }

    fn has(&self, bits: u32) -> bool {
        self.epilogue & bits != 0
    }

    fn check_epilogue(&self) -> Result {
        const PLAIN: [u32; 3] =
            [CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BGRADA, CUBLASLT_EPILOGUE_BGRADB];
        const FORWARD: [u32; 5] = [
            0,
            CUBLASLT_EPILOGUE_RELU,
            CUBLASLT_EPILOGUE_RELU_AUX,
            CUBLASLT_EPILOGUE_GELU,
            CUBLASLT_EPILOGUE_GELU_AUX,
        ];
        const BACKWARD: [u32; 2] = [CUBLASLT_EPILOGUE_DRELU, CUBLASLT_EPILOGUE_DGELU];
        let epilogue = self.epilogue;
        require!(
            PLAIN.contains(&epilogue)
                || FORWARD.contains(&(epilogue & !CUBLASLT_EPILOGUE_BIAS))
                || BACKWARD.contains(&(epilogue & !BIAS_GRADIENT))
        );
        require!(
            epilogue == CUBLASLT_EPILOGUE_DEFAULT || !self.compute.is_complex(),
            Kind::NotSupported
        );
        require!(
            !self.has(CUBLASLT_EPILOGUE_GELU | GELU_GRADIENT) || self.scale != Type::I32,
            Kind::NotSupported
        );
        require!(self.triangle.is_none() || self.is_fused(), Kind::NotSupported);
        for scale in CUBLASLT_MATMUL_DESC_A_SCALE_POINTER..=CUBLASLT_MATMUL_DESC_AMAX_D_POINTER {
            if self.descriptor.get(scale)? != 0 {
                return Err(Error::unsupported(
                    "scales belong to 8-bit floats, which are not supported",
                ));
            }
        }
        Ok(())
    }

    fn is_fused(&self) -> bool {
        self.mode <= CUBLASLT_POINTER_MODE_DEVICE
            && !self.has(AUXILIARY)
            && self.compute == self.scale.widened()
    }

    /// The pointer in one attribute, with the type in another. That is D's if it is not set.
    fn pointer(&self, address: u32, ty: u32) -> Result<Pointer> {
        let usual =
            Some(self.layouts[3].matrix.ty()).filter(|&it| it != Type::I8).unwrap_or(self.scale);
        let ty = if self.descriptor.get(ty)? < 0 { usual } else { self.descriptor.parse(ty)? };
        require!(
            matches!(ty, Type::F16 | Type::BF16 | Type::F32) || ty == usual,
            Kind::NotSupported
        );
        Ok(Pointer::new(self.descriptor.get(address)? as u64, ty))
    }

    /// The bias, or where its gradient goes.
    fn bias(&self, length: i64) -> Result<Option<Matrix>> {
        let pointer =
            self.pointer(CUBLASLT_MATMUL_DESC_BIAS_POINTER, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE)?;
        let is_used = self.has(
            CUBLASLT_EPILOGUE_BIAS
                | BIAS_GRADIENT
                | CUBLASLT_EPILOGUE_BGRADA
                | CUBLASLT_EPILOGUE_BGRADB,
        );
        require!(is_used != pointer.is_null() || self.epilogue == CUBLASLT_EPILOGUE_DEFAULT);
        let stride = self.descriptor.get(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE)?;
        Ok(is_used.then_some(Matrix::vector(pointer, length, 1).batched(stride)))
    }

    /// # Safety
    /// The factors' pointers are valid where the pointer mode says.
    unsafe fn run(&self, queue: &Queue, alpha: Address, beta: Address) -> Result {
        let [alpha, beta] = [alpha, beta].map(|it| it.typed(self.scale));
        // SAFETY: the caller's promise.
        let scalar = |pointer| unsafe {
            Scalar::new(queue, pointer, self.mode == CUBLASLT_POINTER_MODE_DEVICE)
        };
        let factors = match self.mode {
            CUBLASLT_POINTER_MODE_DEVICE_VECTOR => [Scalar::ONE; 2],
            CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO => [Scalar::ONE, Scalar::ZERO],
            CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST => [Scalar::ONE, scalar(beta)?],
            _ => [scalar(alpha)?, scalar(beta)?],
        };
        let [a, b, c, d] = self.layouts;
        let views = [
            a.open(queue, true)?,
            b.open(queue, true)?,
            c.open(queue, factors[1] != Scalar::ZERO)?,
        ];
        let [a, b, c] = [0, 1, 2].map(|index| views[index].matrix.after(self.operations[index]));
        let (result, count) = (d.open(queue, self.triangle.is_some())?, d.count);
        let bias =
            self.bias(if self.has(CUBLASLT_EPILOGUE_BGRADB) { b.columns } else { a.rows })?;
        let activation = match self.epilogue {
            _ if self.has(CUBLASLT_EPILOGUE_RELU) => Activation::Relu,
            _ if self.has(CUBLASLT_EPILOGUE_GELU) => Activation::Gelu,
            _ => Activation::None,
        };
        let output = Output {
            d: result.matrix,
            bias: bias
                .filter(|_| self.has(CUBLASLT_EPILOGUE_BIAS))
                .map(|it| it.broadcast(b.columns)),
            activation,
            triangle: self.triangle,
            ..Output::update(factors[0], factors[1], c)
        };
        let product = Product::new(a, b, output).computed_in(self.compute).batch(count);
        if self.is_fused() {
            product.run(queue)?;
        } else {
            self.run_in_two_steps(queue, product, [alpha, beta])?;
        }
        let summed = match self.epilogue {
            CUBLASLT_EPILOGUE_BGRADA => Some(a),
            CUBLASLT_EPILOGUE_BGRADB => Some(b.transposed()),
            _ => self.has(BIAS_GRADIENT).then_some(result.matrix),
        };
        if let Some((matrix, gradient)) = summed.zip(bias) {
            sum_rows(queue, matrix, gradient, count)?;
        }
        result.write_back(queue)
    }

    fn run_in_two_steps(
        &self,
        queue: &Queue,
        product: Product,
        [alphas, betas]: [Pointer; 2],
    ) -> Result {
        let Product { output: Output { alpha, beta, c, d, bias, activation, .. }, count, .. } =
            product;
        let scratch = queue.scratch(self.compute, d.cells().saturating_mul(count))?;
        let sums = Matrix::dense(scratch.pointer, d.rows, d.columns);
        Product { output: Output::overwrite(sums), ..product }.run(queue)?;

        let get = |attribute| self.descriptor.get(attribute);
        let alphas = Matrix::vector(alphas, d.rows, 1)
            .batched(get(CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE)?);
        let betas = Matrix::vector(betas, d.rows, 1);
        let (has_alphas, has_betas) = (
            self.mode > CUBLASLT_POINTER_MODE_DEVICE,
            self.mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR,
        );
        // ReLU keeps one bit for each element, and its strides count bits.
        let has_mask = self.has(CUBLASLT_EPILOGUE_RELU | RELU_GRADIENT);
        let mut pointer = self.pointer(
            CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
            CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE,
        )?;
        let (ld, stride) = (
            get(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD)?,
            get(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE)?,
        );
        let unit = if has_mask { 8 } else { 1 };
        pointer.ty = if has_mask { Type::U8 } else { pointer.ty };
        require!(!self.has(AUXILIARY) || ld >= d.rows && ld % unit == 0 && stride % unit == 0);
        let auxiliary =
            Matrix::strided(pointer, [div_ceil(d.rows, unit), d.columns], [1, ld / unit])
                .batched(stride / unit);
        let used = [
            (d, true),
            (c, beta != Scalar::ZERO),
            (bias.unwrap_or(d), true),
            (auxiliary, self.has(AUXILIARY)),
            (alphas, has_alphas),
            (betas, has_betas),
        ];
        used.iter().filter(|it| it.1).try_for_each(|it| it.0.check(queue, "an operand", count))?;

        let extent = [div_ceil(d.rows, 8), d.columns, count];
        Kernel::new(queue, &EPILOGUE, self.scale.widened())
            .define("ACTIVATION", activation as i64)
            .define("HAS_BIAS", bias.is_some())
            .define("HAS_AUXILIARY", self.has(AUXILIARY))
            .define("RELU_GRADIENT", self.has(RELU_GRADIENT))
            .define("GELU_GRADIENT", self.has(GELU_GRADIENT))
            .define("FACTOR_VECTORS", i64::from(has_alphas) + i64::from(has_betas))
            .stored("SUM", self.compute)
            .stored("SCALE", self.scale)
            .stored("D", d.ty())
            .stored("BIAS", bias.unwrap_or(d).ty())
            .stored("AUXILIARY", pointer.ty)
            .launch_over(
                extent.iter().product(),
                &[
                    &extent,
                    &d.rows,
                    &sums,
                    &alpha,
                    &beta,
                    &alphas,
                    &betas,
                    &c,
                    &d,
                    &bias.unwrap_or(d),
                    &auxiliary,
                ],
            )
    }
}

fn sum_rows(queue: &Queue, matrix: Matrix, sums: Matrix, count: i64) -> Result {
    let scratch = queue.scratch(matrix.ty(), matrix.columns)?;
    let ones = Matrix::vector(scratch.pointer, matrix.columns, 1);
    elementwise::fill(queue, ones, Scalar::ONE, 1)?;
    Product::new(matrix, ones, Output::overwrite(sums)).batch(count).run(queue)
}

pub unsafe fn cublasLtMatmul(
    handle: cublasLtHandle_t,
    descriptor: MatmulDescriptor,
    alpha: Address,
    a: Address,
    a_layout: LayoutDescriptor,
    b: Address,
    b_layout: LayoutDescriptor,
    beta: Address,
    c: Address,
    c_layout: LayoutDescriptor,
    d: Address,
    d_layout: LayoutDescriptor,
    _: *const cublasLtMatmulAlgo_t,
    workspace: Address,
    bytes: i64,
    stream: Stream,
) -> Result {
    let binding = HANDLES.get(handle.addr())?.lock().binding;
    let queue = Binding { stream, workspace: (workspace.address, bytes), ..binding }.queue()?;
    let matmul =
        Matmul::of(&descriptor, [(a_layout, a), (b_layout, b), (c_layout, c), (d_layout, d)])?;
    // SAFETY: the program's promise.
    unsafe { matmul.run(&queue, alpha, beta) }
}
