//! Finds large primes, which is nearly all the work of a chart that calls `genCA`.
//!
//! A sieve leaves one odd number in ten. Those face Miller-Rabin with small bases, which needs only
//! squarings; limbs of 60 bits let a whole column of products add up without carries.

use std::sync::LazyLock;

use num_bigint::BigUint;
use rand::RngExt;
use rand::rngs::StdRng;

const LIMB_BITS: usize = 60;
const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;
/// As many as FIPS 186-5 asks of a random candidate of 1024 bits.
const ROUNDS: usize = 5;
/// Bases stay below this, so that they fit in the bits that the limbs have to spare.
const BASES_BELOW: u64 = 1 << 20;

static SMALL_PRIMES: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut composite = vec![false; 1 << 16];
    for n in (3..1 << 8).step_by(2) {
        (n * n..composite.len())
            .step_by(2 * n)
            .for_each(|multiple| composite[multiple] = true);
    }
    (3..1 << 16)
        .step_by(2)
        .filter(|&n| !composite[n as usize])
        .collect()
});

/// A random number whose two highest bits are set, so that a product of two has twice as many.
pub(super) fn random_number(random: &mut StdRng, bits: usize) -> BigUint {
    let mut bytes = vec![0u8; bits / 8];
    random.fill(&mut bytes[..]);
    bytes[0] |= 0xc0;
    BigUint::from_bytes_be(&bytes)
}

/// A random prime of at most 2048 bits.
pub(super) fn random_prime(random: &mut StdRng, bits: usize) -> BigUint {
    let start = random_number(random, bits) | BigUint::from(3u8);
    first_prime(random, start, &BigUint::from(4u8))
}

/// The first prime of `start`, `start + step` and so on, all of which must be 3 modulo 4.
pub(super) fn first_prime(random: &mut StdRng, start: BigUint, step: &BigUint) -> BigUint {
    let residues = |number: &BigUint| -> Vec<u32> {
        let digits = number.to_u32_digits();
        let residue = |prime| {
            digits
                .iter()
                .rev()
                .fold(0, |rest, &digit| (rest << 32 | u64::from(digit)) % prime)
        };
        SMALL_PRIMES
            .iter()
            .map(|&prime| residue(u64::from(prime)) as u32)
            .collect()
    };
    let (mut rests, steps) = (residues(&start), residues(step));
    let mut candidate = start;
    loop {
        let mut divisible = false;
        for ((rest, step), prime) in rests.iter_mut().zip(&steps).zip(&*SMALL_PRIMES) {
            divisible |= *rest == 0;
            *rest = (*rest + step).min((*rest + step).wrapping_sub(*prime));
        }
        let passes = if candidate.bits() <= 1024 {
            passes::<18>
        } else {
            passes::<35>
        };
        if !divisible
            && (0..ROUNDS).all(|_| passes(&candidate, random.random_range(2..BASES_BELOW)))
        {
            return candidate;
        }
        candidate += step;
    }
}

/// Miller-Rabin for a number that is 3 modulo 4: whether `base` to the half of it is 1 or -1.
fn passes<const N: usize>(candidate: &BigUint, base: u64) -> bool {
    let modulus = limbs::<N>(candidate);
    // Each of Newton's steps doubles the bits that are right.
    let inverse = (0..6).fold(1u64, |x, _| {
        x.wrapping_mul(2u64.wrapping_sub(modulus[0].wrapping_mul(x)))
    });
    let one = (BigUint::from(1u8) << (N * LIMB_BITS)) % candidate;
    let mut power = limbs::<N>(&one);
    for bit in (1..candidate.bits()).rev() {
        let factor = 1 + (base - 1) * u64::from(candidate.bit(bit));
        power = square(&power, &modulus, inverse.wrapping_neg());
        let mut carry = 0;
        for limb in &mut power {
            carry += u128::from(*limb) * u128::from(factor);
            *limb = carry as u64 & LIMB_MASK;
            carry >>= LIMB_BITS;
        }
    }
    let power = power
        .iter()
        .rev()
        .fold(BigUint::ZERO, |high, &limb| (high << LIMB_BITS) + limb)
        % candidate;
    power == one || power + one == *candidate
}

fn limbs<const N: usize>(number: &BigUint) -> [u64; N] {
    std::array::from_fn(|at| {
        (number >> (at * LIMB_BITS))
            .iter_u64_digits()
            .next()
            .unwrap_or(0)
            & LIMB_MASK
    })
}

/// Montgomery's square, a column at a time. The result is below twice the modulus.
fn square<const N: usize>(a: &[u64; N], modulus: &[u64; N], minus_inverse: u64) -> [u64; N] {
    let times = |x: u64, y: u64| u128::from(x) * u128::from(y);
    let (mut quotient, mut result) = ([0; N], [0; N]);
    let mut sum = 0;
    for column in 0..2 * N {
        let first = (column + 1).saturating_sub(N);
        let (mut crossed, mut at) = (0, first);
        while 2 * at < column {
            crossed += times(a[at], a[column - at]);
            at += 1;
        }
        sum += 2 * crossed
            + if 2 * at == column {
                times(a[at], a[at])
            } else {
                0
            };
        for at in first..column.min(N) {
            sum += times(quotient[at], modulus[column - at]);
        }
        if column < N {
            quotient[column] = (sum as u64).wrapping_mul(minus_inverse) & LIMB_MASK;
            sum += times(quotient[column], modulus[0]);
        } else {
            result[column - N] = sum as u64 & LIMB_MASK;
        }
        sum >>= LIMB_BITS;
    }
    result
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn tells_mersenne_primes_from_composites() {
        let mersenne = |exponent: usize| (BigUint::from(1u8) << exponent) - 1u8;
        assert!(passes::<18>(&mersenne(607), 3) && passes::<18>(&mersenne(521), BASES_BELOW - 1));
        assert!(passes::<35>(&mersenne(1279), 5));
        assert!(!passes::<18>(&mersenne(1021), 3) && !passes::<35>(&mersenne(2039), 5));
    }

    #[test]
    fn a_found_prime_passes_an_independent_test() {
        let prime = random_prime(&mut StdRng::seed_from_u64(1), 256);
        assert_eq!(prime.bits(), 256);
        assert_eq!(
            BigUint::from(7u8).modpow(&(&prime - 1u8), &prime),
            1u8.into()
        );
    }
}
