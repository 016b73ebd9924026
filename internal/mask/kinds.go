package mask

import "strings"

// kind returns what stands in for the number, or "" if it may be shown.
func (n *number) kind() string {
	digits, shape := string(n.digits[:n.length]), string(n.shape[:n.groups])
	switch {
	case n.dotted && n.groups == 2: // an amount
		return ""
	case isResidentID(digits, shape), !n.dotted && !n.plus && isSSN(digits, shape):
		return nationalID
	case !n.dotted && isCard(digits, shape):
		return card
	case n.plus && digits[0] != '0' && len(digits) <= 15 && shape != "422", isPhone(digits, shape):
		return phone
	}
	return ""
}

// isResidentID goes by province and date of birth. The check digit is ignored: a mistyped id gives as much away.
func isResidentID(digits, shape string) bool {
	if len(digits) != 18 || len(shape) > 1 && shape != "684" && shape != "6444" {
		return false
	}
	year, month, day := digits[6:10], digits[10:12], digits[12:14]
	return between(digits[:2], "11", "83") && digits[:2] != "20" &&
		between(year, "1900", "2099") && between(month, "01", "12") && between(day, "01", "31")
}

func isSSN(digits, shape string) bool {
	return shape == "324" && digits[:3] != "000" && digits[3:5] != "00" && digits[5:] != "0000"
}

// isCard asks for an issuer's prefix too, because one long order number in ten passes the Luhn check.
func isCard(digits, shape string) bool {
	if len(shape) > 1 && (shape[0] != '4' && shape[0] != '6' || shape[1] < '4') {
		return false
	}
	prefix, issued := digits[:2], false
	switch len(digits) {
	case 13:
		issued = digits[0] == '4'
	case 14:
		issued = prefix == "30" || prefix == "36" || prefix == "38" || prefix == "39"
	case 15:
		issued = prefix == "34" || prefix == "37"
	case 16:
		issued = between(prefix, "40", "69") || between(prefix, "22", "27") || prefix == "35" || prefix == "81"
	case 17, 18, 19:
		issued = digits[0] == '6' || len(digits) == 19 && (digits[0] == '4' || prefix == "35" || prefix == "95")
	}
	return issued && luhn(digits)
}

func luhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i] - '0')
		if digit > 9 {
			return false
		}
		if i%2 == 1 {
			digit = digit*2%10 + digit/5
		}
		sum += digit
	}
	return sum%10 == 0
}

// isPhone knows the numbers that people write without a plus.
func isPhone(digits, shape string) bool {
	switch {
	case shape == "334": // North America
		return digits[0] >= '2'
	case shape == "1334":
		return digits[0] == '1' && digits[1] >= '2'
	case digits[0] == '0' && digits[1] != '0': // a Chinese landline
		return shape == "38" || shape == "47" || shape == "48" || shape == "344" || shape == "444"
	case strings.HasPrefix(digits, "00") && digits[2] != '0' && len(shape) > 2: // dialled from abroad
		return between(shape[:1], "2", "5") && len(digits) >= 12 && len(digits) <= 17
	}
	mobile := strings.TrimPrefix(strings.TrimPrefix(digits, "00"), "86")
	if len(mobile) != 11 || !between(mobile[:2], "13", "19") {
		return false
	}
	if len(shape) == 2 && len(mobile) < len(digits) {
		return int(shape[0]-'0') == len(digits)-len(mobile)
	}
	return len(shape) == 1 || shape == "38" || strings.HasSuffix(shape, "344")
}

func between(text, low, high string) bool { return low <= text && text <= high }
