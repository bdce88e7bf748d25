//! Finds large primes, which is nearly all the work of a chart that calls `genCA`.
//!
//! A sieve leaves one odd number in ten. Those face Miller-Rabin with small bases, which needs only
//! squarings; limbs of 60 bits let products add up without carries.

use std::sync::{LazyLock, Mutex, PoisonError};

use num_bigint::BigUint;
use rand::RngExt;
use rand::rngs::StdRng;

const LIMB_BITS: usize = 60;
const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;
/// As many as FIPS 186-5 asks of a random candidate of 1024 bits.
const ROUNDS: usize = 5;
/// Bases stay below this, so that they fit in the bits that the limbs have to spare.
const BASES_BELOW: u64 = 1 << 20;
const MOST_THREADS: usize = 4;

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
    let bases: [u64; ROUNDS] = std::array::from_fn(|_| random.random_range(2..BASES_BELOW));
    let shared = Mutex::new((sieved(start, step), Vec::new()));
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    // Candidates are handed out in order and each is tested to the end, so the least prime found is
    // the first, however the threads ran.
    let next = || {
        let (candidates, found) = &mut *lock();
        found.is_empty().then(|| candidates.next()).flatten()
    };
    let search = || {
        while let Some(candidate) = next() {
            let passes = if candidate.bits() <= 1024 {
                passes::<18>
            } else {
                passes::<35>
            };
            if bases.iter().all(|&base| passes(&candidate, base)) {
                lock().1.push(candidate);
            }
        }
    };
    let threads =
        std::thread::available_parallelism().map_or(1, |count| count.get().min(MOST_THREADS));
    std::thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(search)));
        search();
    });
    lock()
        .1
        .drain(..)
        .min()
        .expect("the search ends only with a prime")
}

/// Those of `start`, `start + step` and so on that no small prime divides.
fn sieved(start: BigUint, step: &BigUint) -> impl Iterator<Item = BigUint> {
    let residues = |number: &BigUint| {
        let mut rests = vec![0; SMALL_PRIMES.len()];
        for digit in number.iter_u32_digits().rev() {
            for (rest, &prime) in rests.iter_mut().zip(&*SMALL_PRIMES) {
                *rest = (((*rest as u64) << 32 | digit as u64) % prime as u64) as u32;
            }
        }
        rests
    };
    let (mut rests, steps) = (residues(&start), residues(step));
    std::iter::successors(Some(start), move |number| Some(number + step)).filter(move |_| {
        let mut divisible = false;
        for ((rest, step), prime) in rests.iter_mut().zip(&steps).zip(&*SMALL_PRIMES) {
            divisible |= *rest == 0;
            *rest = (*rest + step).min((*rest + step).wrapping_sub(*prime));
        }
        !divisible
    })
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
        power = square(&power, factor, &modulus, inverse.wrapping_neg());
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

/// Montgomery's square times a small factor. Before that factor, it is below twice the modulus.
fn square<const N: usize>(
    a: &[u64; N],
    factor: u64,
    modulus: &[u64; N],
    minus_inverse: u64,
) -> [u64; N] {
    let times = |x: u64, y: u64| x as u128 * y as u128;
    let mut sums = [0; N];
    for &limb in a {
        let lowest = sums[0] + times(limb, a[0]);
        let quotient = (lowest as u64).wrapping_mul(minus_inverse) & LIMB_MASK;
        for at in 1..N {
            sums[at - 1] = sums[at] + times(limb, a[at]) + times(quotient, modulus[at]);
        }
        sums[N - 1] = 0;
        sums[0] += (lowest + times(quotient, modulus[0])) >> LIMB_BITS;
    }
    let (mut carry, mut scaled, mut limbs) = (0, 0, [0; N]);
    for (limb, sum) in limbs.iter_mut().zip(&sums) {
        carry = (carry >> LIMB_BITS) + sum;
        scaled = (scaled >> LIMB_BITS) + times(carry as u64 & LIMB_MASK, factor);
        *limb = scaled as u64 & LIMB_MASK;
    }
    limbs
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
