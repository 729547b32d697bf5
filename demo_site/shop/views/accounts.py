from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import HttpResponse

from demo_site.shop.cart import Cart
from demo_site.shop.seed import PASSWORD
from demo_site.shop.shopper import Shopper


class SignInView(LoginView):
    template_name = "shop/sign_in.html"
    extra_context = {"password": PASSWORD}

    def get_form_kwargs(self) -> dict[str, object]:
        return {**super().get_form_kwargs(), "label_suffix": ""}

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        guest = Shopper.from_request(self.request)
        response = super().form_valid(form)
        if guest.visitor:
            Cart(Shopper(customer=form.get_user())).merge_guest(guest)
        return response
