//! Currency signs and codes.

/// A sign or a code, and the currencies that it can stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Currency {
    pub sign: &'static str,
    codes: &'static str,
}

/// Each line is some signs, and the codes of what any of them can mean.
const CURRENCIES: [(&[&str], &str); 30] = [
    (&["$"], "USD CAD AUD NZD HKD BRL"),
    (&["US$", "USD"], "USD"),
    (&["CA$", "C$", "CAD"], "CAD"),
    (&["AU$", "A$", "AUD"], "AUD"),
    (&["NZ$"], "NZD"),
    (&["HK$"], "HKD"),
    (&["R$", "BRL"], "BRL"),
    (&["£", "GBP"], "GBP"),
    (&["€", "EUR"], "EUR"),
    (&["¥", "￥"], "JPY CNY"),
    (&["円", "JPY"], "JPY"),
    (&["元", "CNY"], "CNY"),
    (&["₹", "INR"], "INR"),
    (&["₩"], "KRW"),
    (&["₽"], "RUB"),
    (&["₺"], "TRY"),
    (&["₪"], "ILS"),
    (&["₫"], "VND"),
    (&["₴"], "UAH"),
    (&["₦"], "NGN"),
    (&["₱"], "PHP"),
    (&["฿"], "THB"),
    (&["kr.", "kr"], "SEK NOK DKK"),
    (&["SEK"], "SEK"),
    (&["NOK"], "NOK"),
    (&["DKK"], "DKK"),
    (&["zł", "PLN"], "PLN"),
    (&["Kč", "CZK"], "CZK"),
    (&["Ft"], "HUF"),
    (&["CHF"], "CHF"),
];

impl Currency {
    /// The longest sign at either end of a text, and the rest of the text.
    pub fn strip(text: &str) -> Option<(Self, &str)> {
        let all = CURRENCIES.iter().flat_map(|&(signs, codes)| signs.iter().map(move |sign| Self { sign, codes }));
        let found = all.filter_map(|one| Some((one, text.strip_prefix(one.sign).or(text.strip_suffix(one.sign))?)));
        found.min_by_key(|(_, rest)| rest.len())
    }

    /// Whether the two could be one currency, as `$` and `USD` could.
    pub fn agrees_with(self, other: Self) -> bool {
        self.codes.split(' ').any(|code| other.codes.contains(code))
    }
}
