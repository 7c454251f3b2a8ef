/** Numbers as text, as Python would print them. */

/** The digits that tell `value` from every other float32. */
export function singleDigits(value: number): number {
  let digits = 1;
  while (digits < 9 && Math.fround(Number(value.toPrecision(digits))) !== value) {
    digits++;
  }
  return digits;
}

export function floatText(value: number, digits: number): string {
  if (!Number.isFinite(value)) {
    return Number.isNaN(value) ? 'nan' : value > 0 ? 'inf' : '-inf';
  }
  if (value === 0) {
    return Object.is(value, -0) ? '-0' : '0';
  }
  const size = Math.abs(value);
  const plain = size >= 1e-4 && size < 1e7;
  // Rounding within the integer part would put zeros where there are none.
  const kept = plain ? Math.max(digits, Math.floor(Math.log10(size)) + 1) : digits;
  const rounded = Number(value.toPrecision(kept));
  const shown = Number.isFinite(rounded) ? rounded : value;
  return plain ? String(shown) : shown.toExponential();
}

/** `text` times ten to the `exponent`. Only the decimal point moves, so no digit is lost. */
export function shifted(text: string, exponent: number): string {
  const [, sign, whole, fraction = '', power = '0'] =
    /^(-?)(\d+)(?:\.(\d+))?(?:e([-+]\d+))?$/.exec(text) ?? [];
  const significant = `${whole}${fraction}`.replace(/^0+/, '');
  if (!exponent || whole === undefined || !significant) {
    return text;
  }
  const digits = significant.replace(/0+$/, '');
  const beforePoint = significant.length - fraction.length + Number(power) + exponent;
  const withPoint = (at: number) =>
    sign + digits.slice(0, at).padEnd(at, '0') + (at < digits.length ? `.${digits.slice(at)}` : '');
  if (beforePoint < -3 || beforePoint > Math.max(7, significant.length)) {
    return `${withPoint(1)}e${beforePoint > 0 ? '+' : ''}${beforePoint - 1}`;
  }
  return beforePoint > 0 ? withPoint(beforePoint) : `${sign}0.${'0'.repeat(-beforePoint)}${digits}`;
}

/** The ends of a scale, with enough digits to tell them apart. */
export function endTexts(low: number, high: number): [string, string] {
  const largest = Math.max(Math.abs(low), Math.abs(high));
  const digits = high > low ? Math.ceil(Math.log10(largest / (high / 2 - low / 2))) + 2 : 6;
  const text = (value: number) => floatText(value, Math.min(17, Math.max(3, digits)));
  return [text(low), text(high)];
}

/** The least of 1, 2, 5, 10, 20 and so on, or of their tenths, that is `least` or more. */
export function roundStep(least: number): number {
  const decade = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5].map(each => each * decade).find(each => each >= least) ?? 10 * decade;
}
