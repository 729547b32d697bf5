// A seeded generator, so that a failing property test fails on every run.
export class SeededRandom {
  #state;

  constructor(seed) {
    this.#state = seed;
  }

  // Return an integer from 0 to `limit` - 1, from the high bits of a linear congruential generator.
  nextInteger(limit) {
    this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * limit);
  }

  // Return `minLength` to `maxLength` elements of `values`, with replacement.
  nextSample(values, minLength, maxLength) {
    const length = minLength + this.nextInteger(maxLength - minLength + 1);
    return Array.from({ length }, () => values[this.nextInteger(values.length)]);
  }
}
