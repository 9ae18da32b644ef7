//! A declared error on its way from one message's Rust type to another's.
//!
//! It travels in its Avro encoding, because one Avro error may have several Rust types: each module that is generated
//! from a shared file has its own, and a variant with named fields has none.

use std::any;
use std::collections::HashMap;
use std::error::Error as StdError;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock, Mutex};

use avro_ipc_schema::{Builder, Name, ParseError, Plan, Schema, TypeId};

use super::{Catches, Result, Throws};
use crate::codec::{Avro, DecodeLimits, Decoder, Encoder, first_step};
use crate::dynamic::Value;
use crate::{CallError, SystemError, lock};

type Describe = fn(&mut Builder) -> Vec<TypeId>;
type AnyError = dyn StdError + 'static;

/// A declared error, encoded as a branch of its message's union of errors.
pub struct Thrown {
    rust_type: any::TypeId,
    describe: Describe,
    bytes: Vec<u8>,
}

impl Thrown {
    pub(crate) fn of<E: Throws + 'static>(declared: &E::Declared) -> Result<Self> {
        Self::new(any::TypeId::of::<E>(), E::describe, |out| E::write(declared, out))
    }

    fn new(
        rust_type: any::TypeId,
        describe: Describe,
        write: impl FnOnce(&mut Encoder) -> Result,
    ) -> Result<Self> {
        let mut out = Encoder::new();
        write(&mut out)?;
        Ok(Self { rust_type, describe, bytes: out.into_vec() })
    }

    /// The same error as one of `E`, or else why `E` cannot hold it.
    pub(crate) fn resolve<E: Throws + 'static>(&self) -> Result<E::Declared, SystemError> {
        let plan = self.plan_to(any::TypeId::of::<E>(), E::describe)?;
        self.check_declared(&plan)?;
        Ok(E::read(&mut self.decoder(), first_step(Some(&plan)))?)
    }

    fn decoder(&self) -> Decoder<'_> {
        Decoder::from_slice(&self.bytes, DecodeLimits::default())
    }

    fn plan_to(&self, rust_type: any::TypeId, describe: Describe) -> Result<Arc<Plan>, ParseError> {
        /// It has at most one entry for each pair of error types in the program.
        static PLANS: LazyLock<Mutex<HashMap<[any::TypeId; 2], Arc<Plan>>>> =
            LazyLock::new(Mutex::default);
        let key = [self.rust_type, rust_type];
        if let Some(plan) = lock(&PLANS).get(&key) {
            return Ok(plan.clone());
        }
        let plan = Arc::new(Plan::new(&union(self.describe)?, &union(describe)?));
        lock(&PLANS).insert(key, plan.clone());
        Ok(plan)
    }

    /// A plan alone would also take an error of another namespace that has the same short name.
    fn check_declared(&self, plan: &Plan) -> Result<(), SystemError> {
        let mut input = self.decoder();
        let branch = usize::try_from(input.long()?)?;
        let raised = plan.writer().root().as_union().and_then(|errors| errors.branch(branch));
        let raised = raised.ok_or_else(super::wrong_plan)?;
        let declared = plan.reader().root().as_union().into_iter().flat_map(|it| it.branches());
        let mut names = declared.flat_map(|error| error.name().into_iter().chain(error.aliases()));
        if raised.name().is_some_and(|raised| names.any(|own| is_same_error(own, raised))) {
            return Ok(());
        }
        let (name, fields) = (raised.label(), Value::read(&mut input, &raised.to_schema(), None)?);
        Err(format!("the message does not declare {name}: {fields}").into())
    }
}

/// A derived type that names no namespace takes that of each service that uses it.
fn is_same_error(a: &Name, b: &Name) -> bool {
    a == b || a.short() == b.short() && (a.namespace().is_none() || b.namespace().is_none())
}

fn union(describe: Describe) -> Result<Schema, ParseError> {
    let mut builder = Builder::new();
    let declared = describe(&mut builder);
    let root = builder.union([TypeId::STRING].into_iter().chain(declared));
    builder.finish(root)
}

/// What `?` gives for an error that is none of the enum's own records: the declared error of a
/// downstream call if the enum has it too, and otherwise the variant for undeclared errors.
///
/// `Operand` is the type that `?` was applied to. What was a `SystemError` already stays one.
pub fn catch<E: Catches + 'static, Operand>(error: SystemError) -> E {
    // The operand may borrow, as a `&str` does, so it has no `TypeId`.
    let is_hidden = any::type_name::<Operand>() == any::type_name::<SystemError>();
    let thrown = error.merely_converted().filter(|_| !is_hidden).and_then(E::recognize);
    thrown.and_then(|thrown| thrown.resolve::<E>().ok()).unwrap_or_else(|| E::system(error))
}

/// Looks for a `T` behind a `dyn Error`.
///
/// A derived error type need not implement `std::error::Error`, and a macro cannot see whether it does. Where the bounds
/// of one of these functions do not hold, Rust takes the one of [`NeverFound`] that has the same name.
pub struct Find<T>(PhantomData<T>);

impl<T: Avro + StdError + 'static> Find<T> {
    /// Finds an error record.
    pub fn record(error: &AnyError) -> Option<Thrown> {
        let record = error.downcast_ref::<T>()?;
        let describe = |builder: &mut Builder| vec![T::describe(builder)];
        Thrown::new(any::TypeId::of::<T>(), describe, |out| record.encode_branch(out, 1)).ok()
    }
}

impl<T: Throws<Declared = T> + StdError + 'static> Find<T> {
    /// Finds an enum of errors.
    pub fn errors(error: &AnyError) -> Option<Thrown> {
        Thrown::of::<T>(error.downcast_ref::<T>()?).ok()
    }
}

impl<T: Throws<Declared = T> + 'static> Find<T>
where
    CallError<T>: StdError,
{
    /// Finds the declared error of a call.
    pub fn call(error: &AnyError) -> Option<Thrown> {
        Thrown::of::<T>(error.downcast_ref::<CallError<T>>()?.declared()?).ok()
    }
}

/// The functions of [`Find`] for types that cannot be behind a `dyn Error`.
pub trait NeverFound {
    /// Finds nothing.
    fn record(_: &AnyError) -> Option<Thrown> {
        None
    }

    /// Finds nothing.
    fn errors(_: &AnyError) -> Option<Thrown> {
        None
    }

    /// Finds nothing.
    fn call(_: &AnyError) -> Option<Thrown> {
        None
    }
}

impl<T> NeverFound for Find<T> {}
